/** What the palette, the menus and the code lenses do. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { currentDocument, documentOf, editorOf } from "./documents";
import { plain, reporting } from "./messages";
import type { Server } from "./server";
import { showMenu } from "./status";
import { Views } from "./views";

const NOTICE_MILLISECONDS = 10_000;
const ENGINES = [
  { label: "Default", description: "the backend of irlens.toml, or the format's own" },
  { label: "OpenVINO", description: "CPU", backend: "openvino" },
  { label: "OpenVINO", description: "GPU", backend: "openvino:GPU" },
  { label: "OpenVINO", description: "NPU", backend: "openvino:NPU" },
  { label: "ONNX Runtime", description: "CPU", backend: "onnxruntime" },
];

export class Commands {
  readonly views: Views;

  constructor(
    root: vscode.Uri,
    private readonly server: Server,
    private readonly chooser: Chooser,
  ) {
    this.views = new Views(root, server, chooser, {
      run: (uri) => this.run(uri),
      compare: (uri) => this.compare(uri),
      profile: (uri) => this.send("irlens.profile", uri),
    });
  }

  /** The language client registers the server's commands, so ours have a prefix of their own. */
  register(): vscode.Disposable[] {
    const { chooser } = this;
    const table: Record<string, (uri: vscode.Uri) => unknown> = {
      run: (uri) => this.run(uri),
      check: (uri) => this.onEngine("irlens.check", uri, "Engine to load the model in"),
      profile: (uri) => this.send("irlens.profile", uri),
      reduce: (uri) => this.onEngine("irlens.reduce", uri, "Engine on which the model fails"),
      compare: (uri) => this.compare(uri),
      anyBatch: (uri) => this.send("irlens.anyBatch", uri),
      upgrade: (uri) => this.send("irlens.upgrade", uri),
      chooseInput: async (uri) => (await chooser.chooseInput(uri)) && this.run(uri),
      choosePrecision: async (uri) => (await chooser.choose(uri, "precision")) && this.run(uri),
      chooseDevice: (uri) => chooser.choose(uri, "device"),
      chooseSource: async (uri) => (await chooser.chooseSource(uri)) && this.compare(uri),
      showGraph: (uri) => this.views.showGraph(uri),
      showTensor: (uri) =>
        this.views.showTensor(uri, { position: editorOf(uri)?.selection.active }),
      menu: async (uri) => showMenu(await chooser.settings(uri)),
    };
    return Object.entries(table).map(([name, work]) =>
      vscode.commands.registerCommand(`irlens.editor.${name}`, (given: unknown) => {
        // A view's title bar passes the view's own URI.
        const named = given instanceof vscode.Uri ? documentOf(given) : undefined;
        const uri = (named ?? currentDocument(this.views.focused))?.uri;
        return uri && reporting(async () => await work(uri));
      }),
    );
  }

  /** A command of the server's, from a code lens or a quick fix. */
  forward(command: string, [first, ...rest]: unknown[]): Promise<unknown> {
    const uri = vscode.Uri.parse(String(first));
    return reporting(() => {
      if (command === "irlens.run") {
        return this.run(uri, ...rest);
      }
      return command === "irlens.compare"
        ? this.compare(uri, ...rest)
        : this.server.execute(command, [first, ...rest]);
    });
  }

  private async send<Answer>(
    command: string,
    uri: vscode.Uri,
    ...rest: unknown[]
  ): Promise<Answer> {
    await this.chooser.settings(uri);
    return this.server.execute(command, [uri.toString(), ...rest]);
  }

  private async run(uri: vscode.Uri, ...options: unknown[]): Promise<unknown> {
    const answer = await this.send<{ layers: unknown[] }>("irlens.run", uri, ...options);
    const count = answer.layers.length;
    const notice = `$(check) Ran ${count} layer${count === 1 ? "" : "s"}: hover over one for its values`;
    vscode.window.setStatusBarMessage(notice, NOTICE_MILLISECONDS);
    return answer;
  }

  /** The server tells the user what came of it. */
  private async onEngine(command: string, uri: vscode.Uri, title: string): Promise<unknown> {
    const picked = await vscode.window.showQuickPick(ENGINES, { title });
    return picked && this.send(command, uri, { backend: picked.backend });
  }

  private async compare(uri: vscode.Uri, ...options: unknown[]): Promise<unknown> {
    const { source } = await this.chooser.settings(uri);
    if (source || (await this.chooser.chooseSource(uri))) {
      const answer = await this.send<{ summary: string }>("irlens.compare", uri, ...options);
      void vscode.window.showInformationMessage(plain(answer.summary));
      return answer;
    }
  }
}
