/** The graph view of one model. It follows the cursor, and moves the cursor when a node is clicked. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { debounced, editorOf, fileName, isSame } from "./documents";
import { reporting, sentence } from "./messages";
import type { FromGraph, Graph, GraphOptions, GraphQuery, ToView } from "./protocol";
import type { Server } from "./server";

export interface GraphActions {
  run(uri: vscode.Uri): Promise<unknown>;
  compare(uri: vscode.Uri): Promise<unknown>;
  profile(uri: vscode.Uri): Promise<unknown>;
  values(uri: vscode.Uri, layer: string): Promise<unknown>;
}

export class GraphPanel {
  private graph?: Graph;
  private options: GraphOptions = { constants: false, toggled: {}, search: "" };
  private requests = 0;

  constructor(
    readonly panel: vscode.WebviewPanel,
    private readonly server: Server,
    private readonly chooser: Chooser,
    readonly uri: vscode.Uri,
    private readonly actions: GraphActions,
  ) {
    this.panel.title = `Graph of ${fileName(uri.path)}`;
    const refresh = debounced(() => this.panel.visible && this.load());
    const listeners = vscode.Disposable.from(
      this.panel.webview.onDidReceiveMessage((message: FromGraph) =>
        reporting(() => this.receive(message)),
      ),
      this.panel.onDidChangeViewState(refresh),
      server.onDidChange(refresh),
      vscode.window.onDidChangeTextEditorSelection(
        (e) => isSame(e.textEditor.document.uri, uri) && refresh(),
      ),
      vscode.workspace.onDidChangeTextDocument((e) => isSame(e.document.uri, uri) && refresh()),
      vscode.languages.onDidChangeDiagnostics(
        (e) => e.uris.some((each) => isSame(each, uri)) && refresh(),
      ),
      vscode.workspace.onDidCloseTextDocument(
        (closed) => isSame(closed.uri, uri) && void this.panel.dispose(),
      ),
    );
    this.panel.onDidDispose(() => {
      this.requests++;
      listeners.dispose();
    });
  }

  private async receive(message: FromGraph): Promise<unknown> {
    switch (message.kind) {
      case "options":
        this.options = message.options;
        return this.load();
      case "select":
        return this.goTo(message.key);
      case "values":
        return this.actions.values(this.uri, message.key);
      default:
        return this.actions[message.kind](this.uri);
    }
  }

  /** Without a key to select, the cursor decides. */
  private async load(select?: string): Promise<Graph | undefined> {
    const position = select === undefined ? editorOf(this.uri)?.selection.active : undefined;
    const query: GraphQuery = {
      select: position ? undefined : (select ?? this.graph?.selected ?? undefined),
      position,
      previous: this.graph?.selected ?? undefined,
      ...this.options,
    };
    const [request, uri] = [++this.requests, this.uri.toString()];
    // A server that was restarted has forgotten the user's choices.
    const message: ToView<Graph> = await this.chooser
      .settings(this.uri)
      .then(() => this.server.execute<Graph>("irlens.graph", [uri, query]))
      .then(
        (content) => ({ content, uri }),
        (error: unknown) => ({ status: sentence(error), isBusy: false }),
      );
    const graph = "content" in message ? message.content : undefined;
    if (request === this.requests) {
      this.graph = graph;
      this.options.toggled = graph?.toggled ?? this.options.toggled;
      void this.panel.webview.postMessage(message);
    }
    return graph;
  }

  private async goTo(key: string): Promise<void> {
    const graph = await this.load(key);
    const start = graph?.start;
    if (start) {
      const selection = new vscode.Range(start.line, start.character, start.line, start.character);
      const viewColumn = editorOf(this.uri)?.viewColumn ?? vscode.ViewColumn.One;
      await vscode.window.showTextDocument(this.uri, {
        selection,
        viewColumn,
        preserveFocus: true,
      });
    }
  }
}
