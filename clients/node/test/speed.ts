/** For bench/. Prints the median milliseconds of `run(["true"])` and of a bare fork and exec, taken in turns. */

import { execFileSync } from "node:child_process";
import { Sandbox } from "credproxy";

const BATCH = 100;
const bare: number[] = [];
const ours: number[] = [];
const median = (times: number[]) => times.sort((a, b) => a - b)[times.length >> 1];

// Node's own fork is slow, so a shell does the bare ones, and times them itself.
const LOOP = `date +%s%N; i=0; while [ $((i += 1)) -le ${BATCH} ]; do /bin/true; done; date +%s%N`;

await using box = await Sandbox.create({ config: process.argv[2] });
for (let round = 0; round < 15; round++) {
  const [before, after] = execFileSync("sh", ["-c", LOOP], { encoding: "utf8" }).split("\n");
  bare.push((Number(after) - Number(before)) / 1e6 / BATCH);
  const start = performance.now();
  for (let count = 0; count < BATCH; count++) await box.run(["true"], { check: true });
  ours.push((performance.now() - start) / BATCH);
}
console.log(median(ours), median(bare));
