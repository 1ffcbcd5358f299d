import { assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { io } from "../../../mod.ts";

const CLEAN = "a,b,c\n1.5,-2,1000.25\n4,,6\n";
const VALUES = [[1.5, -2, 1000.25], [4, NaN, 6]];
const load = async (text, options) => (await io.loadCsv(Buffer.from(text), options)).toArray();

describe("io.loadCsv", () => {
  for (
    const [form, text] of Object.entries({
      "a clean file": CLEAN,
      "no header or last newline": "1.5,-2,1000.25\n4,,6",
      "a BOM and CRLF": `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`,
      "CR alone": CLEAN.replaceAll("\n", "\r"),
      "UTF-16 with tabs": Buffer.from(`\ufeff${CLEAN.replaceAll(",", "\t")}`, "utf16le"),
      "Windows-1252": Buffer.from(CLEAN.replace("a", "°C"), "latin1"),
      "gzip": gzipSync(CLEAN),
      "semicolons and decimal commas": "a;b;c\n1,5;-2;1.000,25\n4;;6\n",
      "a sep line": "sep=|\na|b|c\n1.5|-2|1000.25\n4||6\n",
      "quotes and spaces": '"a\n(m)", "b, too", "c"\n"1.5", "−2", "1,000.25"\n 4 ,NA, 6\n',
      "quoted decimal commas": 'a,b,c\n"1,5",-2,"1000,25"\n4,,6\n',
      "blank rows": `\n${CLEAN.replaceAll("\n", "\n\n")},,\n`,
      "titles": `Results, 2024\nLab 7,,\n\n${CLEAN}`,
      "unused columns": ",a,b,c,\n,1.5,-2,1000.25,\n,4,,6,\n",
      "np.savetxt": "# a b c\n1.5e+00  -2.0e+00 1.00025e+03\n4 nan 6\n",
    })
  ) it(`reads ${form}`, async () => assertEquals(await load(text), VALUES));

  it("takes columns by name or position, and a dtype", async () => {
    const text = "Title\nname,x,y\nab,1,2\ncd,3,4\n";
    assertEquals(await load(text, { columns: ["y", 1], dtype: "int32" }), [[2, 1], [4, 3]]);
    assertEquals(await load("2020,2021\n1,2\n", { header: true }), [[1, 2]]);
    assertEquals(await load('x\n1\n""\n3\n'), [[1], [NaN], [3]]);
  });

  it("names the option that settles an ambiguity", async () => {
    for (
      const [text, option, expected] of [
        ["a;b\n1,250;2\n", { decimal: "," }, [[1.25, 2]]],
        ["a;b\n1.250;2\n", { decimal: "," }, [[1250, 2]]],
        ["x\n1,5\n2,25\n", { decimal: "," }, [[1.5], [2.25]]],
        ["a,b\n1,2\n,\n3,4\n", { emptyRows: "nan" }, [[1, 2], [NaN, NaN], [3, 4]]],
        ["Year,2024\na,b\n1,2\n", { skipRows: 1 }, [[1, 2]]],
      ]
    ) {
      await assertRejects(() => load(text), io.FormatError, Object.keys(option)[0]);
      assertEquals(await load(text, option), expected);
    }
  });

  it("names the line of a fault", async () => {
    for (
      const [text, words, options] of [
        ["a,b\n\n1,x\n3,4\n", 'line 3, column "b": "x" is not a number'],
        ["a,b\n1,2\n3\n5,6\n7,8\n", "line 3: the row has 1 cells"],
        ["1,2\n3,4,5\n6,7\n8,9\n", "line 2: the row has 3 cells"],
        ['a,b\n1,"2\n3,4\n', "line 2: a quote"],
        ["a;b\n1,5;2.5\n", "mixes decimal marks"],
        ["a,b\n", "no rows of numbers"],
        [CLEAN, '"1.5" cannot be read exactly as int32', { dtype: "int32" }],
      ]
    ) await assertRejects(() => load(text, options), io.FormatError, words);
    await assertRejects(() => load(CLEAN, { columns: ["d"] }), RangeError, "a, b, c");
  });
});
