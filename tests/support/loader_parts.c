/* The parts that the loader's tests link in many ways. No headers: they run on any glibc. */
extern void *dlopen(const char *, int);
typedef void (*opener)(const char *, int, void **);

#define OPENER(name) \
    static void name(const char *file, int flags, void **handle) { *handle = dlopen(file, flags); }

#if defined(LIBRARY)

extern void enlist(opener);
extern int clock_gettime();
/* One versioned symbol, as every real library has. */
__attribute__((used)) static int now(void) { return clock_gettime(); }
OPENER(open_here)
__attribute__((constructor)) static void arrive(void) { enlist(open_here); }

#elif defined(PROGRAM)

extern int printf(const char *, ...), scanf(const char *, ...), dladdr(void *, const char **);
extern int dl_iterate_phdr(int (*)(const char **, long, void *), void *);
extern char *dlerror(void);
extern void exit(int);

OPENER(open_here)
static opener openers[256] = {open_here};
static int count = 1;
void enlist(opener each) { openers[count++] = each; }

static int show(const char **info, long size, void *unused) { return printf("\t%s", info[1]), 0; }

/* Reads "CALLER FLAGS NAME", and answers with the caller's path, the error and what is loaded. */
#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
void _start(void) {
    char name[4096];
    int caller, flags;
    printf("\t");
    dl_iterate_phdr(show, 0);
    while (scanf("%d %d %4095s", &caller, &flags, name) == 3) {
        const char *info[4] = {""};
        void *handle;
        if ((caller %= count)) dladdr((void *)openers[caller], info);
        openers[caller](name, flags, &handle);
        printf("\n%s\t%s", info[0], handle ? "" : dlerror());
        dl_iterate_phdr(show, 0);
    }
    exit(0);
}

#endif
