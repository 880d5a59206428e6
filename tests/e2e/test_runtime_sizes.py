"""Runtimes size themselves to the sandbox's limits."""

import os

import pytest


@pytest.mark.parametrize("runtime", ["native", pytest.param("gvisor", marks=pytest.mark.engine)])
def test_heaps_and_processors(root_site, runtime):
    site = root_site
    site.use_release_build()
    site.write("work/sizes.go", """package main
        import ("fmt"; "runtime"; "runtime/debug")
        func main() { fmt.Println(runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1) >> 20) }""")
    site.write("work/Sizes.java", """class Sizes { public static void main(String[] words) {
        var runtime = Runtime.getRuntime();
        System.out.println(runtime.availableProcessors() + " " + (runtime.maxMemory() >> 20)); } }""")
    assert site.run("sh", "-ec", "go build sizes.go; javac Sizes.java").returncode == 0
    script = """nproc; ./sizes; java Sizes
                node -p 'v8.getHeapStatistics().heap_size_limit / 2 ** 20'"""
    result = site.shell(script, "--ro", ".", "--cpus=1", "--memory=512M", "--runtime", runtime)
    nproc, go_count, go_heap, java_count, java_heap, node_heap = map(float, result.stdout.split())
    assert nproc == go_count == java_count == 1
    assert all(100 < heap < 400 for heap in (go_heap, java_heap, node_heap)), result.stdout


def test_a_quota_ties_the_sandbox_to_no_processor(root_site):
    script = "grep Cpus_allowed_list /proc/self/status"
    assert root_site.shell(script, "--cpus=1").stdout == root_site.run("sh", "-c", script).stdout


def test_with_no_tighter_limit_every_processor_is_seen(root_site):
    all_processors = f"{len(os.sched_getaffinity(0))}\n"
    assert root_site.shell("nproc").stdout == root_site.shell("nproc", "--cpus=999").stdout == all_processors
