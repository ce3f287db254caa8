/** The tensor view. There is one, and it shows the layer that was last asked for. */

import * as vscode from "vscode";
import type { Chooser } from "./choices";
import { debounced, documentOf } from "./documents";
import { isCancellation, sentence } from "./messages";
import type { FromTensor, Tensor, TensorQuery, ToTensor } from "./protocol";
import type { Server } from "./server";

export class TensorPanel {
  uri?: vscode.Uri;
  private last?: ToTensor;
  private running?: vscode.CancellationTokenSource;
  /** What the values that are shown came from. */
  private origin?: string;

  constructor(
    readonly panel: vscode.WebviewPanel,
    private readonly server: Server,
    private readonly chooser: Chooser,
  ) {
    const check = debounced(() => this.markIfOutdated());
    const listeners = vscode.Disposable.from(
      vscode.workspace.onDidChangeTextDocument(check),
      vscode.languages.onDidChangeDiagnostics(check),
      chooser.onDidChange(check),
      panel.webview.onDidReceiveMessage(async (message: FromTensor) => {
        if (message.kind === "ready") {
          await panel.webview.postMessage(this.last);
        } else if (this.uri) {
          await this.show(this.uri, message.query);
        }
      }),
    );
    panel.onDidDispose(() => {
      this.running?.cancel();
      this.last = undefined;
      listeners.dispose();
    });
  }

  /** After a reload, since no model runs unasked. */
  offer(uri: vscode.Uri, query: TensorQuery): void {
    this.uri = uri;
    this.post({ status: "The values were not kept.", isBusy: false, again: query });
  }

  async show(uri: vscode.Uri, query: TensorQuery): Promise<void> {
    this.uri = uri;
    this.running?.cancel();
    const { token } = (this.running = new vscode.CancellationTokenSource());
    const post = (message: ToTensor) => token.isCancellationRequested || this.post(message);
    post({ status: "Running the model up to the layer...", isBusy: true });
    try {
      const origin = await this.originOf(uri);
      const args = [uri.toString(), { ...query, reuse: query.reuse && origin === this.origin }];
      const content = await this.server.execute<Tensor>("irlens.tensor", args, token);
      this.origin = origin;
      post({ content, uri: uri.toString() });
      await this.markIfOutdated();
    } catch (error) {
      post({ status: isCancellation(error) ? "Cancelled." : sentence(error), isBusy: false });
    }
  }

  private post(message: ToTensor): void {
    this.panel.title = "content" in message ? `Values of ${message.content.name}` : "Values";
    void this.panel.webview.postMessage((this.last = message));
  }

  private async originOf(uri: vscode.Uri): Promise<string> {
    return `${documentOf(uri)?.version} ${(await this.chooser.settings(uri)).fingerprint}`;
  }

  private async markIfOutdated(): Promise<void> {
    const { last, uri } = this;
    if (uri && last && "content" in last) {
      const isOutdated = (await this.originOf(uri).catch(() => "")) !== this.origin;
      if (this.last === last && isOutdated !== !!last.isOutdated) {
        this.post({ ...last, isOutdated });
      }
    }
  }
}
