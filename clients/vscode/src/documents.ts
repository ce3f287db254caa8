/** The open models, and the editors that show them. */

import * as vscode from "vscode";
import { HEAD_LINES, mayBeModel } from "./recognition";

export function isModel(document: vscode.TextDocument): boolean {
  const head = () => document.getText(new vscode.Range(0, 0, HEAD_LINES, 0));
  return mayBeModel(document.uri.scheme, document.uri.path, head);
}

export function fileName(path: string): string {
  return path.replace(/.*[\\/]/, "");
}

export function isSame(a: vscode.Uri, b: vscode.Uri): boolean {
  return a.toString() === b.toString();
}

export function documentOf(uri: vscode.Uri): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((document) => isSame(document.uri, uri));
}

/** That of the view with the focus, else of the active editor, else a model that is in sight. */
export function currentDocument(focused: vscode.Uri | undefined): vscode.TextDocument | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  const editor = activeTextEditor ?? visibleTextEditors.find(({ document }) => isModel(document));
  return (focused && documentOf(focused)) ?? editor?.document;
}

export function editorOf(uri: vscode.Uri): vscode.TextEditor | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  return [activeTextEditor, ...visibleTextEditors].find(
    (editor) => editor && isSame(editor.document.uri, uri),
  );
}

/** Calls `work` once events have paused. */
export function debounced(work: () => unknown, milliseconds = 120): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}
