import tracemalloc

from support.kernel_fuzz import fuzz


def test_damage_gives_an_answer_or_our_error_in_little_memory(tmp_path):
    tracemalloc.start()
    try:
        outcomes = fuzz(tmp_path, 1500, seed=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert min(outcomes["answer"], outcomes["refusal"]) > 300
    assert peak < 32 << 20
