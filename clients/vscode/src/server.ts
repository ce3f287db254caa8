/** The language server's process, and the commands that are sent to it. */

import * as vscode from "vscode";
import { ExecuteCommandRequest, type LanguageClient, State } from "vscode-languageclient/node";
import { startClient } from "./client";
import { findServer } from "./discovery";
import { plain, sentence } from "./messages";
import { withProgress } from "./progress";
import { pythonEnvironments, selectedPython } from "./python";
import { VIEW_SCHEME } from "./recognition";

const ONLY_READING = ["irlens.configure", "irlens.graph", "irlens.view"];

export class Server {
  private readonly output = vscode.window.createOutputChannel("irlens", { log: true });
  private readonly changes = new vscode.EventEmitter<void>();
  /** The server is starting or has started, or has done something that may change what it knows of a model. */
  readonly onDidChange = this.changes.event;
  private client?: Promise<LanguageClient>;
  private starting = 0;
  private pythonListener?: vscode.Disposable;

  /** `onCommand` gets the server's own commands, which code lenses and quick fixes call. */
  constructor(private readonly onCommand: (command: string, args: unknown[]) => unknown) {}

  get isStarting(): boolean {
    return this.starting > 0;
  }

  async restart(): Promise<void> {
    if (this.client) {
      await Promise.allSettled([this.start()]);
    }
  }

  async stop(): Promise<void> {
    this.pythonListener?.dispose();
    await dispose(this.client);
  }

  async execute<Answer>(
    command: string,
    args: unknown[],
    token?: vscode.CancellationToken,
  ): Promise<Answer> {
    const isReading = ONLY_READING.includes(command);
    if (!isReading && !vscode.workspace.isTrusted) {
      throw new Error(
        "Models are run and changed only in a trusted workspace. See Manage Workspace Trust.",
      );
    }
    const client = await (this.client ?? this.start());
    const cancellation = new vscode.CancellationTokenSource();
    const cancel = () => cancellation.cancel();
    token?.onCancellationRequested(cancel);
    try {
      return (await withProgress(client, cancel, (workDoneToken) => {
        const params = { command, arguments: args, workDoneToken };
        return client.sendRequest(ExecuteCommandRequest.type, params, cancellation.token);
      })) as Answer;
    } finally {
      if (!isReading) {
        this.changes.fire();
      }
    }
  }

  /** Replaces the server, if there is one. After a failure, every command fails alike. */
  private start(): Promise<LanguageClient> {
    const client = (this.client = dispose(this.client).then(() => this.launch()));
    this.starting++;
    this.changes.fire();
    void client
      .catch((error: unknown) => void this.offerHelp(error))
      .then(() => {
        this.starting--;
        this.changes.fire();
      });
    return client;
  }

  private async launch(): Promise<LanguageClient> {
    const client = await startClient(await this.find(), {
      documentSelector: [
        { scheme: "file", pattern: "**/*.{xml,XML,pbtxt,prototxt}" },
        { scheme: VIEW_SCHEME },
      ],
      outputChannel: this.output,
      middleware: { executeCommand: this.onCommand },
    });
    client.onDidChangeState(({ newState }) => newState === State.Running && this.changes.fire());
    return client;
  }

  private async find(): Promise<string> {
    const { isTrusted, workspaceFolders } = vscode.workspace;
    const folder = isTrusted ? workspaceFolders?.[0]?.uri : undefined;
    const setting = vscode.workspace.getConfiguration("irlens", folder).get("path", "");
    const environments = isTrusted && !setting ? await pythonEnvironments() : undefined;
    const python = environments && (await selectedPython(environments, folder));
    this.pythonListener ??= environments?.onDidChangeActiveEnvironmentPath(() => this.restart());
    const program = findServer({
      setting,
      folder: folder?.fsPath,
      python,
      searchPath: process.env.PATH ?? "",
    });
    this.output.info(`Starting ${program}`);
    return program;
  }

  private async offerHelp(error: unknown): Promise<void> {
    const choice = await vscode.window.showErrorMessage(
      plain(sentence(error)),
      "Try Again",
      "Open Settings",
    );
    if (choice === "Open Settings") {
      await vscode.commands.executeCommand("workbench.action.openSettings", "irlens.path");
    } else if (choice) {
      await this.restart();
    }
  }
}

/** A server that never started, or that has crashed, is as good as stopped. */
async function dispose(client?: Promise<LanguageClient>): Promise<void> {
  await Promise.allSettled([client?.then((started) => started.dispose())]);
}
