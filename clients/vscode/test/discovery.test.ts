import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { after, describe, it } from "node:test";
import { findServer } from "../src/discovery";
import { mayBeModel } from "../src/recognition";

describe("finding the server", () => {
  const root = mkdtempSync(path.join(tmpdir(), "irlens-"));
  after(() => rmSync(root, { recursive: true }));
  const [own, selected, global] = ["workspace/tools", "venv/bin", "bin"].map((folder) => {
    mkdirSync(path.join(root, folder), { recursive: true });
    writeFileSync(path.join(root, folder, "irlens"), "", { mode: 0o755 });
    return path.join(root, folder, "irlens");
  });
  const places = {
    setting: "",
    folder: path.join(root, "workspace"),
    python: path.join(root, "venv/bin/python"),
    searchPath: [root, path.join(root, "bin")].join(path.delimiter),
  };

  it("takes the setting, then the Python environment, then PATH", () => {
    for (const setting of [own!, "tools/irlens", "${workspaceFolder}/tools/irlens"]) {
      assert.equal(findServer({ ...places, setting }), own);
    }
    assert.equal(findServer(places), selected);
    assert.equal(findServer({ ...places, python: path.join(root, "python") }), global);
    assert.equal(findServer({ ...places, setting: "irlens" }), global);
  });

  it("adds .exe to a setting without it, as Windows does", () => {
    const program = path.join(root, "bin", "other.exe");
    writeFileSync(program, "", { mode: 0o755 });
    for (const setting of ["other", "other.exe", path.join(root, "bin", "other")]) {
      assert.equal(findServer({ ...places, setting, suffix: ".exe" }), program);
    }
  });

  it("does not fall back from a setting that is wrong", () => {
    assert.throws(() => findServer({ ...places, setting: "tools" }), /irlens.path names tools,/);
  });

  it("takes nothing by a relative path without a trusted folder", () => {
    assert.throws(() => findServer({ setting: "tools/irlens", searchPath: places.folder }));
    const searchPath = path.relative(".", path.dirname(own!));
    assert.throws(() => findServer({ setting: "", searchPath }), /not found. Install it/);
  });
});

describe("recognising a model", () => {
  const isIr = (text: string) => mayBeModel("file", "/m.xml", () => text);

  it("finds <net> after any prolog", () => {
    assert(isIr('\uFEFF<?xml version="1.0"?>\r\n<!-- <a> -->\r\n<net\r\nversion="11">'));
    assert(isIr('<Net name="old" version="2">'));
  });

  it("passes over other XML", () => {
    for (const text of ["", "<network>", "<project><net /></project>", "<!-- <net > --><a/>"]) {
      assert(!isIr(text), text);
    }
  });

  it("goes by the suffix for protobuf text, and only in files", () => {
    assert(mayBeModel("file", "/deploy.prototxt", () => assert.fail()));
    assert(!mayBeModel("git", "/deploy.prototxt", () => assert.fail()));
  });
});
