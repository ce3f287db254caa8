/** Opens a binary model as the read-only text that the server makes of it. */

import * as vscode from "vscode";
import { fileName } from "./documents";
import { sentence } from "./messages";
import { messagePage } from "./page";
import { VIEW_SCHEME } from "./recognition";
import type { Server } from "./server";

/** A file system, not a content provider: only its tabs come back after a reload. */
class TextViews implements vscode.FileSystemProvider {
  private readonly changes = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changes.event;

  constructor(private readonly server: Server) {}

  async stat(view: vscode.Uri): Promise<vscode.FileStat> {
    // The size is not the text's, and VS Code would ask before it opens so large a file.
    return { ...(await vscode.workspace.fs.stat(fileOf(view))), size: 0 };
  }

  async readFile(view: vscode.Uri): Promise<Uint8Array> {
    const { text } = await this.server.execute<{ text: string }>("irlens.view", [view.toString()]);
    return Buffer.from(text);
  }

  watch(view: vscode.Uri): vscode.Disposable {
    const folder = vscode.Uri.joinPath(fileOf(view), "..");
    const watcher = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(folder, "*"),
    );
    const reload = (file: vscode.Uri) =>
      fileName(file.path) === fileName(view.path) &&
      this.changes.fire([{ type: vscode.FileChangeType.Changed, uri: view }]);
    watcher.onDidChange(reload);
    watcher.onDidCreate(reload);
    return watcher;
  }

  readDirectory = () => [];
  createDirectory = refuse;
  writeFile = refuse;
  delete = refuse;
  rename = refuse;
}

function fileOf(view: vscode.Uri): vscode.Uri {
  return view.with({ scheme: "file" });
}

function refuse(view: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(view);
}

export function registerBinaryViews(server: Server): vscode.Disposable {
  /** Only a custom editor can claim a binary file. This one hands over to the text, and goes. */
  async function handOver(
    { uri }: vscode.CustomDocument,
    panel: vscode.WebviewPanel,
  ): Promise<void> {
    const { webview, viewColumn } = panel;
    webview.html = messagePage(`Reading ${fileName(uri.path)}...`);
    try {
      const view = uri.with({ scheme: VIEW_SCHEME });
      // VS Code would wrap the server's reason in words of its own.
      const document = await Promise.resolve(vscode.workspace.openTextDocument(view)).catch(
        async (error: unknown) => {
          await server.execute("irlens.view", [view.toString()]);
          throw error;
        },
      );
      await vscode.window.showTextDocument(document, { viewColumn, preview: false });
      panel.dispose();
    } catch (error) {
      webview.html = messagePage(sentence(error));
    }
  }

  return vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(VIEW_SCHEME, new TextViews(server), {
      isReadonly: true,
      isCaseSensitive: true,
    }),
    vscode.window.registerCustomEditorProvider("irlens.binary", {
      openCustomDocument: (uri) => ({ uri, dispose() {} }),
      resolveCustomEditor: (document, panel) => void handOver(document, panel),
    }),
  );
}
