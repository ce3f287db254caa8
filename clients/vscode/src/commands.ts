/** What the palette, the menus and the code lenses do. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { currentDocument, editorOf } from "./documents";
import { GraphPanel } from "./graphPanel";
import { plain, reporting } from "./messages";
import type { TensorQuery } from "./protocol";
import type { Server } from "./server";
import { showMenu } from "./status";
import { TensorPanel } from "./tensorPanel";

const NOTICE_MILLISECONDS = 10_000;
const ENGINES = [
  { label: "Default", description: "the backend of irlens.toml, or the format's own" },
  { label: "OpenVINO", description: "CPU", backend: "openvino" },
  { label: "OpenVINO", description: "GPU", backend: "openvino:GPU" },
  { label: "OpenVINO", description: "NPU", backend: "openvino:NPU" },
  { label: "ONNX Runtime", description: "CPU", backend: "onnxruntime" },
];

export class Commands {
  private readonly graphs = new Map<string, GraphPanel>();
  private tensor?: TensorPanel;

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly chooser: Chooser,
  ) {}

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
      showGraph: (uri) => this.showGraph(uri),
      showTensor: (uri) => this.showTensor(uri, { position: editorOf(uri)?.selection.active }),
      menu: async (uri) => showMenu(await chooser.settings(uri)),
    };
    return Object.entries(table).map(([name, work]) =>
      vscode.commands.registerCommand(`irlens.editor.${name}`, (given: unknown) => {
        const uri = given instanceof vscode.Uri ? given : currentDocument()?.uri;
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

  private showGraph(uri: vscode.Uri): void {
    const open = this.graphs.get(uri.toString());
    if (open) {
      return open.panel.reveal(undefined, true);
    }
    const graph = new GraphPanel(this.root, this.server, uri, {
      run: (model) => this.run(model),
      compare: (model) => this.compare(model),
      values: (model, layer) => this.showTensor(model, { layer }),
    });
    this.graphs.set(uri.toString(), graph);
    graph.panel.onDidDispose(() => this.graphs.delete(uri.toString()));
  }

  private async showTensor(uri: vscode.Uri, query: TensorQuery): Promise<void> {
    if (!this.tensor) {
      const column = this.graphs.get(uri.toString())?.panel.viewColumn ?? vscode.ViewColumn.Beside;
      this.tensor = new TensorPanel(this.root, this.server, column);
      this.tensor.panel.onDidDispose(() => (this.tensor = undefined));
    } else {
      this.tensor.panel.reveal(undefined, true);
    }
    await this.tensor.show(uri, query);
  }
}
