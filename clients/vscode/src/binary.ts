/** Opens a binary model as the read-only text that the server makes of it. */

import * as vscode from "vscode";
import { fileName, isSame } from "./documents";
import { sentence } from "./messages";
import { messagePage } from "./page";
import { VIEW_SCHEME } from "./recognition";
import type { Server } from "./server";

export function registerBinaryViews(server: Server): vscode.Disposable {
  const changes = new vscode.EventEmitter<vscode.Uri>();
  const watched = new Set<string>();

  function watch(view: vscode.Uri): void {
    if (watched.has(view.toString())) {
      return;
    }
    watched.add(view.toString());
    const folder = vscode.Uri.joinPath(view.with({ scheme: "file" }), "..");
    const watcher = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(folder, "*"),
    );
    const reload = (file: vscode.Uri) =>
      fileName(file.path) === fileName(view.path) && changes.fire(view);
    watcher.onDidChange(reload);
    watcher.onDidCreate(reload);
    const closing = vscode.workspace.onDidCloseTextDocument(({ uri, isClosed }) => {
      if (isClosed && isSame(uri, view)) {
        watched.delete(view.toString());
        vscode.Disposable.from(watcher, closing).dispose();
      }
    });
  }

  async function textOf(view: vscode.Uri): Promise<string> {
    const { text } = await server.execute<{ text: string }>("irlens.view", [view.toString()]);
    watch(view);
    return text;
  }

  /** Only a custom editor can claim a binary file. This one hands over to the text, and goes. */
  async function handOver(
    { uri }: vscode.CustomDocument,
    panel: vscode.WebviewPanel,
  ): Promise<void> {
    const { webview, viewColumn } = panel;
    webview.html = messagePage(`Reading ${fileName(uri.path)}...`);
    try {
      const document = await vscode.workspace.openTextDocument(uri.with({ scheme: VIEW_SCHEME }));
      await vscode.window.showTextDocument(document, { viewColumn, preview: false });
      panel.dispose();
    } catch (error) {
      webview.html = messagePage(sentence(error).replace(/^.*? Detail: /, ""));
    }
  }

  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(VIEW_SCHEME, {
      onDidChange: changes.event,
      provideTextDocumentContent: textOf,
    }),
    vscode.window.registerCustomEditorProvider("irlens.binary", {
      openCustomDocument: (uri) => ({ uri, dispose() {} }),
      resolveCustomEditor: (document, panel) => void handOver(document, panel),
    }),
  );
}
