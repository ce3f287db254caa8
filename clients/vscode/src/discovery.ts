/** Finds the `irlens` program. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";

export interface Places {
  /** The value of `irlens.path`. */
  setting: string;
  /** What a relative setting starts from. Absent in a workspace that is not trusted. */
  folder?: string;
  /** The interpreter of the selected Python environment. */
  python?: string;
  searchPath: string;
  /** What the names of programs end in. By default `.exe` on Windows. */
  suffix?: string;
}

const HOW_TO_INSTALL =
  "Install it by running `uv tool install .` in the irlens source folder, " +
  "or name the program in the setting irlens.path.";

export function findServer(places: Places): string {
  const { setting, folder, python, searchPath } = places;
  const suffix = places.suffix ?? (process.platform === "win32" ? ".exe" : "");
  // A relative entry would find a program that lies in the workspace.
  const searched = searchPath.split(path.delimiter).filter((entry) => path.isAbsolute(entry));
  if (setting) {
    const named = setting.replace(/^~(?=[\\/])/, homedir).replace(/^\$\{workspaceFolder\}/, ".");
    const starts = [folder ?? [], named === path.basename(named) ? searched : []].flat();
    const files = path.isAbsolute(named) ? [named] : starts.map((start) => path.join(start, named));
    return (
      files.flatMap((file) => [file + suffix, file]).find(isProgram) ??
      fail(`The setting irlens.path names ${setting}, which is no program.`)
    );
  }
  const beside = python ? [path.dirname(python), path.join(path.dirname(python), "Scripts")] : [];
  const files = [...beside, ...searched].map((start) => path.join(start, `irlens${suffix}`));
  return files.find(isProgram) ?? fail(`The irlens program was not found. ${HOW_TO_INSTALL}`);
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

function fail(message: string): never {
  throw new Error(message);
}
