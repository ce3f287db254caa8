/** Starts the server's program. If that fails, the error has the program's own words. */

import { spawn } from "node:child_process";
import * as vscode from "vscode";
import {
  CloseAction,
  LanguageClient,
  type LanguageClientOptions,
} from "vscode-languageclient/node";

const MAX_KEPT = 2000;
const LINES_SHOWN = 3;

/** Until it has started, the library's own notices would only hide ours. */
class QuietClient extends LanguageClient {
  hasStarted = false;

  override error(message: string, data?: unknown, show?: boolean | "force"): void {
    super.error(message, data, this.hasStarted && show);
  }
}

export async function startClient(
  program: string,
  options: LanguageClientOptions,
): Promise<LanguageClient> {
  let said = "";
  let fail: (reason: string) => void = () => {};
  const failure = new Promise<string>((resolve) => (fail = resolve));
  const launch = () => {
    const cwd = vscode.workspace.isTrusted
      ? vscode.workspace.workspaceFolders?.[0]?.uri.fsPath
      : undefined;
    const child = spawn(program, ["serve"], { cwd });
    child.stderr.on("data", (data) => (said = (said + String(data)).slice(-MAX_KEPT)));
    child.on("error", (error) => fail(error.message));
    child.on("close", (status, signal) => {
      const lines = said.trim().split(/\s*\n\s*/);
      fail(lines.slice(-LINES_SHOWN).join(" ") || `it ended with ${signal ?? `status ${status}`}.`);
    });
    return Promise.resolve(child);
  };
  const client: QuietClient = new QuietClient("irlens", launch, {
    ...options,
    initializationFailedHandler: () => false,
    errorHandler: {
      error: (...args) => usual.error(...args),
      closed: () =>
        client.hasStarted ? usual.closed() : { action: CloseAction.DoNotRestart, handled: true },
    },
  });
  const usual = client.createDefaultErrorHandler();
  const started = client.start().then(
    () => undefined,
    // A program that has ended says more than the broken connection does.
    (error: unknown) =>
      new Promise<string>((resolve) => setTimeout(resolve, 1000, (error as Error).message)),
  );
  const reason = await Promise.race([started, failure]);
  if (reason !== undefined) {
    throw new Error(`${program} could not start: ${reason}`);
  }
  client.hasStarted = true;
  return client;
}
