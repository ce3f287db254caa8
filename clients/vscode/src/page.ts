/** The HTML of the views. They may load their own script and style, and nothing else. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** `where` is a column for a new panel, or a panel that VS Code has restored. */
export function openView(
  root: vscode.Uri,
  name: "graph" | "tensor",
  where: vscode.ViewColumn | vscode.WebviewPanel,
): vscode.WebviewPanel {
  const folder = vscode.Uri.joinPath(root, "dist");
  const options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
  const panel =
    typeof where === "object"
      ? where
      : vscode.window.createWebviewPanel(
          `irlens.${name}`,
          "irlens",
          { viewColumn: where, preserveFocus: true },
          { ...options, retainContextWhenHidden: true },
        );
  if (panel === where) {
    panel.webview.options = options;
  }
  const { webview } = panel;
  const nonce = randomUUID();
  const file = (suffix: string) =>
    webview.asWebviewUri(vscode.Uri.joinPath(folder, name + suffix)).toString();
  webview.html = page(
    `script-src 'nonce-${nonce}'; style-src 'nonce-${nonce}'`,
    `<link rel="stylesheet" nonce="${nonce}" href="${file(".css")}">
    <script defer nonce="${nonce}" src="${file(".js")}"></script>`,
  );
  return panel;
}

export function messagePage(text: string): string {
  return page(
    "",
    "",
    `<p>${text.replace(/[&<]/g, (character) => `&#${character.charCodeAt(0)};`)}</p>`,
  );
}

function page(allowed: string, head: string, body = ""): string {
  return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; ${allowed}">
    ${head}</head><body>${body}</body></html>`;
}
