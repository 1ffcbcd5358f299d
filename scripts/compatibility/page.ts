/** Builds docs/compatibility.md from JAX's names, the library's real exports, and the reasons in notes.txt. */
import * as jaxts from "../../mod.ts";
import jax from "./jax_names.json" with { type: "json" };

interface Note {
  readonly namespace: string;
  /** JAX's names in camelCase, or patterns with `*`. */
  readonly names: readonly string[];
  readonly status: "different" | "absent";
  readonly reason: string;
}

/** A name as jaxts spells it. A trailing underscore is dropped. */
const camelCase = (name: string): string => name.replace(/_+(.?)/g, (_, letter) => letter.toUpperCase());

function readNotes(): Note[] {
  const lines = Deno.readTextFileSync(new URL("notes.txt", import.meta.url)).split("\n");
  return lines.filter((line) => line !== "" && !line.startsWith("#")).map((line) => {
    const [namespace, names, status, ...reason] = line.split(" | ");
    if (!(namespace in jax.names) || status !== "different" && status !== "absent") {
      throw new Error(`notes.txt has a bad line: ${line}`);
    }
    return { namespace, names: names.split(" "), status, reason: reason.join(" | ") };
  });
}

function exportsOf(namespace: string): object {
  if (namespace === "NDArray") return jaxts.NDArray.prototype;
  return namespace === "jax"
    ? jaxts
    : namespace.split(".").reduce((module: object, key) => module[key as keyof object], jaxts);
}

const matches = (pattern: string, name: string): boolean => new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name);
const listed = (names: readonly string[]): string => names.map((name) => `\`${name}\``).join(", ");

function section(
  namespace: string,
  pythonNames: string,
  notes: readonly Note[],
  faults: string[],
): [row: string, text: string] {
  const names = [...new Set(pythonNames.split(" ").map(camelCase))], exported = exportsOf(namespace);
  const absent = names.filter((name) => !(name in exported)), present = names.filter((name) => name in exported);
  const explained = new Set<string>();
  const lines = notes.filter((note) => note.namespace === namespace).map(({ names: patterns, status, reason }) => {
    if (patterns[0] === "all") return { status, text: `- Throughout: ${reason}` };
    const pool = status === "absent" ? absent.filter((name) => !explained.has(name)) : present;
    const unused = patterns.filter((pattern) => !pool.some((name) => matches(pattern, name)));
    if (unused.length > 0) faults.push(`${namespace}: no ${status} name matches ${unused.join(" ")}`);
    const found = pool.filter((name) => patterns.some((pattern) => matches(pattern, name)));
    for (const name of found) explained.add(name);
    return { status, text: `- ${listed(found)}: ${reason}` };
  });
  const unexplained = absent.filter((name) => !explained.has(name)),
    same = present.filter((name) => !explained.has(name));
  if (unexplained.length > 0) faults.push(`${namespace}: give a reason for the absent ${unexplained.join(" ")}`);
  const part = (title: string, status: Note["status"]): string[] => {
    const items = lines.filter((line) => line.status === status).map(({ text }) => text);
    return items.length > 0 ? [`**${title}**`, items.join("\n")] : [];
  };
  const link = `[\`${namespace}\`](#${namespace.toLowerCase().replace(".", "")})`;
  return [
    `| ${link} | ${same.length} | ${present.length - same.length} | ${absent.length} |`,
    [
      `## ${namespace}`,
      `**Present:** ${listed(same) || "see below"}`,
      ...part("Different", "different"),
      ...part("Absent", "absent"),
    ].join("\n\n"),
  ];
}

/** The page, unformatted. Throws if a name is absent with no reason, or a reason names nothing. */
export function compatibilityPage(): string {
  const notes = readNotes(), faults: string[] = [];
  const sections = Object.entries(jax.names).map(([namespace, names]) => section(namespace, names, notes, faults));
  if (faults.length > 0) throw new Error(`scripts/compatibility/notes.txt is out of date:\n${faults.join("\n")}`);
  return [
    "# Compatibility with JAX",
    `Each public name of JAX ${jax.version}, in jaxts's spelling: present, present but different, or absent. What differs ` +
    "everywhere, such as how numbers get a dtype, is in [sharp-edges.md](sharp-edges.md). `deno task compatibility` writes " +
    "this page from the library's exports and `scripts/compatibility/notes.txt`.",
    ["| Namespace | Present | Different | Absent |", "| --- | --: | --: | --: |", ...sections.map(([row]) => row)].join(
      "\n",
    ),
    ...sections.map(([, text]) => text),
  ].join("\n\n") + "\n";
}

if (import.meta.main) {
  Deno.writeTextFileSync(new URL("../../docs/compatibility.md", import.meta.url), compatibilityPage());
}
