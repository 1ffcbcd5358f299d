import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { existsSync } from "node:fs";
import manifest from "../../deno.json" with { type: "json" };
import * as jaxts from "../../mod.ts";
import { PAGES, proseOf, ROOT, samplesOf } from "./pages.ts";

/** Files that the docs tell the reader to write, or that a command writes. */
const READERS_FILES = ["first.ts", "train.ts", "examples/NAME.ts", "out/"];

function pathsIn(folder) {
  return [...Deno.readDirSync(new URL(folder, ROOT))]
    .filter(({ name }) => ![".git", "node_modules"].includes(name))
    .flatMap(({ name, isDirectory }) =>
      isDirectory ? [`${folder}${name}/`, ...pathsIn(`${folder}${name}/`)] : [folder + name]
    );
}

/** The inline code and the commands of a page. */
function codeOf(page) {
  const spans = [...proseOf(page).matchAll(/(`+)([^]+?)\1/g)].map((match) => match[2].replace(/\s+/g, " "));
  return [...spans, ...samplesOf(page).filter(({ language }) => language === "sh").map(({ text }) => text)];
}

/** The anchors that GitHub gives to the headings of a page. */
function anchorsOf(page) {
  return [...proseOf(page).matchAll(/^#+ (.*)$/gm)]
    .map(([, title]) => title.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "").replaceAll(" ", "-"));
}

/** Asserts that `find` finds something in the pages, and that all of it `exists`. */
function assertAllExist(find, exists) {
  const found = PAGES.flatMap((page) => find(page).map((name) => ({ page, name })));
  assert(found.length > 5);
  assertEquals(found.filter(({ page, name }) => !exists(name, page)), []);
}

const matchesIn = (texts, pattern) => texts.flatMap((text) => [...text.matchAll(pattern)].map((match) => match[1]));

describe("the docs", () => {
  it("link only to files and headings that exist", () => {
    assertAllExist((page) => matchesIn([proseOf(page)], /\]\((?!https?:)([^)]+)\)/g), (link, page) => {
      const { hash, pathname } = new URL(link, new URL(page, ROOT)), target = pathname.slice(ROOT.pathname.length);
      return existsSync(new URL(target, ROOT)) && (!hash || anchorsOf(target).includes(hash.slice(1)));
    });
  });

  it("name only tasks that exist", () => {
    assertAllExist((page) => matchesIn(codeOf(page), /deno task ([\w:-]+)/g), (task) => task in manifest.tasks);
  });

  it("name only files and folders that exist", () => {
    const paths = pathsIn("").map((path) => `/${path}`);
    const file = /(?<=^|\s)([\w.][\w./-]*(?:\.(?:ts|py|md|txt|yml)|\/)|(?:\.ci|tests)\/[\w./]+)(?=$|\s)/g;
    assertAllExist(
      (page) => matchesIn(codeOf(page), file).filter((name) => !READERS_FILES.includes(name)),
      (name) => paths.some((path) => path.endsWith(`/${name}`) || path.endsWith(`/${name}/`)),
    );
  });

  it("name only members that the namespaces have", () => {
    const namespaces = { ...jaxts, np: jaxts.numpy };
    const member = /(?<![\w./])((?:np|lax|nn|random|tree|scipy|optim|stax|io|debug|distributed|config)(?:\.\w+)+)/g;
    assertAllExist(
      // A capital starts the name of a type, which does not exist at run time.
      (page) => matchesIn(codeOf(page), member).filter((name) => !/\.([A-Z]|ts$|md$)/.test(name)),
      (name) => name.split(".").reduce((owner, key) => owner?.[key], namespaces) !== undefined,
    );
  });

  it("are all in the README's table", () => {
    const readme = proseOf("README.md");
    assertEquals(PAGES.filter((page) => page.startsWith("docs/") && !readme.includes(`](${page})`)), []);
  });
});
