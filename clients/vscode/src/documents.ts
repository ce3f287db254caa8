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

/** That of the active editor; or, while a view has the focus, a model that is in sight. */
export function currentDocument(): vscode.TextDocument | undefined {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  return (activeTextEditor ?? visibleTextEditors.find(({ document }) => isModel(document)))
    ?.document;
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
