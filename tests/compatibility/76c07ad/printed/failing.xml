<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="clfarm 261229-1037-r5rx">
<testsuite name="Intel Xeon Processor (pocl)" tests="5" timestamp="2026-12-29T10:37:26" failures="3" errors="0" skipped="0">
<testcase classname="Intel Xeon Processor (pocl).benchdnn/matmul/f32" name="benchdnn/current/matmul/f32/2x3:3x5" time="2.906236"></testcase>
<testcase classname="Intel Xeon Processor (pocl).benchdnn/matmul/f32" name="benchdnn/current/matmul/f32/2x16:16x3" time="0.004064"></testcase>
<testcase classname="Intel Xeon Processor (pocl).benchdnn/matmul/f32" name="benchdnn/current/matmul/f32/2x19:19x3" time="0.017134"><failure type="fail" message="dst: 6 of 6 elements wrong, the worst at [M 0, N 0]: expected 2.68423045, got 3.76798391, bound 5e-06">dst: 6 of 6 elements wrong, the worst at [M 0, N 0]: expected 2.68423045, got 3.76798391, bound 5e-06
pattern: everywhere
clfarm run --case benchdnn/current/matmul/f32/2x19:19x3 --device desk:pocl-intel-xeon-processor:0 --kernels /srv/recording/inputs/faulty</failure></testcase>
<testcase classname="Intel Xeon Processor (pocl).benchdnn/matmul/f32" name="benchdnn/current/matmul/f32/3x20:20x2" time="0.012368"><failure type="fail" message="dst: 6 of 6 elements wrong, the worst at [M 0, N 1]: expected -1.01421655, got 0.855495811, bound 5.1e-06">dst: 6 of 6 elements wrong, the worst at [M 0, N 1]: expected -1.01421655, got 0.855495811, bound 5.1e-06
pattern: everywhere
clfarm run --case benchdnn/current/matmul/f32/3x20:20x2 --device desk:pocl-intel-xeon-processor:0 --kernels /srv/recording/inputs/faulty</failure></testcase>
<testcase classname="Intel Xeon Processor (pocl).benchdnn/matmul/f32" name="benchdnn/current/matmul/f32/7x4:4x3" time="0.017401"><failure type="fail" message="dst: 3 of 21 elements never written, the first at [M 6, N 0]">dst: 3 of 21 elements never written, the first at [M 6, N 0]
pattern: never_written, the last 1 of 7 along M
clfarm run --case benchdnn/current/matmul/f32/7x4:4x3 --device desk:pocl-intel-xeon-processor:0 --kernels /srv/recording/inputs/faulty</failure></testcase>
</testsuite>
</testsuites>
