/** Puts the parts together. The server starts with the first model, not with other XML. */

import * as vscode from "vscode";
import { registerBinaryViews } from "./binary";
import { Chooser } from "./choices";
import { Commands } from "./commands";
import { debounced } from "./documents";
import { Server } from "./server";
import { Status } from "./status";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const own = (server = new Server((command, args) => commands.forward(command, args)));
  const chooser = new Chooser(own, context.workspaceState);
  const commands: Commands = new Commands(context.extensionUri, own, chooser);
  const status = new Status(own, chooser);
  // Asking for the active model's settings is also what starts the server.
  const update = debounced(() => status.update(commands.views.focused));
  const restart = () => own.restart();

  context.subscriptions.push(
    status,
    ...commands.register(),
    ...commands.views.register(),
    registerBinaryViews(own),
    vscode.commands.registerCommand("irlens.editor.restart", restart),
    vscode.workspace.onDidGrantWorkspaceTrust(restart),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("irlens.path") && restart(),
    ),
    vscode.workspace.onDidChangeTextDocument(update),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.window.onDidChangeVisibleTextEditors(update),
    vscode.languages.onDidChangeDiagnostics(update),
    commands.views.onDidChangeFocus(update),
    own.onDidChange(update),
    chooser.onDidChange(update),
  );
  update();
}

export function deactivate(): Promise<void> | undefined {
  return server?.stop();
}
