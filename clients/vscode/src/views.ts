/** The open graphs and the tensor view. They come back after the window is reloaded. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { GraphPanel, type GraphActions } from "./graphPanel";
import { openView } from "./page";
import type { TensorQuery, ViewState } from "./protocol";
import type { Server } from "./server";
import { TensorPanel } from "./tensorPanel";

export class Views {
  private readonly graphs = new Map<string, GraphPanel>();
  private tensor?: TensorPanel;
  private readonly changes = new vscode.EventEmitter<void>();
  /** A view has gained or lost the focus. */
  readonly onDidChangeFocus = this.changes.event;

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly chooser: Chooser,
    private readonly actions: Omit<GraphActions, "values">,
  ) {}

  /** The model of the view that has the focus. */
  get focused(): vscode.Uri | undefined {
    return [...this.graphs.values(), this.tensor].find((view) => view?.panel.active)?.uri;
  }

  register(): vscode.Disposable[] {
    return (["graph", "tensor"] as const).map((name) =>
      vscode.window.registerWebviewPanelSerializer(`irlens.${name}`, {
        deserializeWebviewPanel: (panel, state?: ViewState) => this.restore(name, panel, state),
      }),
    );
  }

  showGraph(uri: vscode.Uri): void {
    const open = this.graphs.get(uri.toString());
    if (open) {
      open.panel.reveal(undefined, true);
    } else {
      this.addGraph(uri, openView(this.root, "graph", vscode.ViewColumn.Beside));
    }
  }

  async showTensor(uri: vscode.Uri, query: TensorQuery): Promise<void> {
    this.tensor?.panel.reveal(undefined, true);
    const column = this.graphs.get(uri.toString())?.panel.viewColumn ?? vscode.ViewColumn.Beside;
    const tensor = this.tensor ?? this.addTensor(openView(this.root, "tensor", column));
    await tensor.show(uri, query);
  }

  private async restore(
    name: "graph" | "tensor",
    panel: vscode.WebviewPanel,
    state?: ViewState,
  ): Promise<void> {
    // The model's tab may be in the background, and the server then knows nothing of it yet.
    const [opened] = await Promise.allSettled([
      state && vscode.workspace.openTextDocument(vscode.Uri.parse(state.uri)),
    ]);
    const uri = opened.status === "fulfilled" ? opened.value?.uri : undefined;
    if (!uri) {
      panel.dispose();
    } else if (name === "graph") {
      this.addGraph(uri, openView(this.root, name, panel));
    } else {
      this.addTensor(openView(this.root, name, panel)).offer(uri, { layer: state?.layer });
    }
  }

  private addGraph(uri: vscode.Uri, panel: vscode.WebviewPanel): void {
    const values = (model: vscode.Uri, layer: string) => this.showTensor(model, { layer });
    const graph = new GraphPanel(panel, this.server, this.chooser, uri, {
      ...this.actions,
      values,
    });
    this.graphs.set(uri.toString(), graph);
    panel.onDidChangeViewState(() => this.changes.fire());
    panel.onDidDispose(() => this.graphs.delete(uri.toString()));
  }

  private addTensor(panel: vscode.WebviewPanel): TensorPanel {
    panel.onDidChangeViewState(() => this.changes.fire());
    panel.onDidDispose(() => (this.tensor = undefined));
    return (this.tensor = new TensorPanel(panel, this.server, this.chooser));
  }
}
