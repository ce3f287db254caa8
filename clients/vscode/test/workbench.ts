/** code-server with the packaged extension, on loopback, and a browser that drives it. */

import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import {
  type Browser,
  type FrameLocator,
  type Locator,
  type Page,
  chromium,
} from "playwright-core";

const PATIENCE = 60_000;
export const [CODE_SERVER, CHROMIUM] = ["code-server", "chromium"].map((name) =>
  (process.env.PATH ?? "")
    .split(path.delimiter)
    .map((folder) => path.join(folder, name))
    .find(existsSync),
);

const BROWSER_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-sync",
];
const SETTINGS = {
  "breadcrumbs.enabled": false,
  "chat.disableAIFeatures": true,
  "editor.cursorBlinking": "solid",
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "editor.tabSize": 2,
  "editor.detectIndentation": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "window.autoDetectColorScheme": true,
  "window.commandCenter": false,
  "window.title": "irlens",
  "workbench.activityBar.location": "hidden",
  // A tooltip would cover what is to be clicked next.
  "workbench.hover.delay": 3_600_000,
  "workbench.layoutControl.enabled": false,
  "workbench.quickOpen.closeOnFocusLost": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

const run = promisify(execFile);

export class Workbench {
  private readonly home = mkdtempSync(path.join(tmpdir(), "irlens-"));
  readonly folder = path.join(this.home, "models");
  page!: Page;
  private opened = "";
  private server?: ChildProcess;
  private browser?: Browser;

  /** The workspace starts untrusted. */
  async start(): Promise<void> {
    const data = path.join(this.home, "data");
    mkdirSync(path.join(data, "User"), { recursive: true });
    mkdirSync(this.folder, { recursive: true });
    writeFileSync(path.join(data, "User", "settings.json"), JSON.stringify(SETTINGS));
    const env = {
      ...process.env,
      XDG_CONFIG_HOME: this.home,
      XDG_DATA_HOME: this.home,
      EXTENSIONS_GALLERY: "{}",
      // Keeps our PATH, which the login shell's would replace.
      VSCODE_CLI: "1",
    };
    const own = ["--user-data-dir", data, "--extensions-dir", path.join(data, "extensions")];
    await Promise.all([
      run("python", ["../../tests/editors/vscode_models.py", this.folder], {
        env: { ...process.env, PYTHONPATH: "../../tests" },
      }),
      run(CODE_SERVER!, [...own, "--install-extension", path.resolve("dist/irlens.vsix")], { env }),
    ]);
    const flags = [
      "--auth",
      "none",
      "--disable-telemetry",
      "--disable-update-check",
      "--bind-addr",
      "127.0.0.1:0",
    ];
    this.server = spawn(CODE_SERVER!, [...own, ...flags], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    const address = await addressOf(this.server);

    const chromiumSandbox = process.getuid?.() !== 0;
    this.browser = await chromium.launch({
      executablePath: CHROMIUM,
      args: BROWSER_FLAGS,
      chromiumSandbox,
    });
    this.page = await this.browser.newPage({
      viewport: { width: 1200, height: 720 },
      colorScheme: "dark",
    });
    this.page.setDefaultTimeout(PATIENCE);
    await this.page.goto(`${address}?folder=${encodeURIComponent(this.folder)}`);
    await this.page.getByRole("treeitem", { name: "pom.xml" }).waitFor();
    await this.page.keyboard.press("Control+b");
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.server?.pid && this.server.exitCode === null) {
      process.kill(-this.server.pid, "SIGKILL");
      await once(this.server, "exit");
    }
    rmSync(this.home, { recursive: true, maxRetries: 5 });
  }

  get status(): Locator {
    return this.page.locator(".statusbar-item", { hasText: /irlens/ });
  }

  text(content: string | RegExp): Locator {
    return this.page.locator(".editor-instance .view-line", { hasText: content }).first();
  }

  notification(content: string | RegExp): Locator {
    return this.page.locator(".notification-list-item", { hasText: content }).first();
  }

  /** Types into the open quick pick, and takes the entry with this label. */
  async pick(label: string, typed = label): Promise<void> {
    await this.page.locator(".quick-input-box input").fill(typed);
    await this.choose(label);
  }

  async answer(question: string, typed: string): Promise<void> {
    await this.page.locator(".quick-input-title", { hasText: question }).waitFor();
    await this.page.locator(".quick-input-box input").fill(typed);
    await this.page.keyboard.press("Enter");
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".statusbar").focus();
    await this.page.keyboard.press("F1");
    await this.pick(title, `>${title}`);
  }

  async open(name: string): Promise<void> {
    await this.command("View: Close All Editors");
    await this.page.locator(".tabs-container .tab").first().waitFor({ state: "detached" });
    // Until then the status is still that of the file that was closed.
    await this.status.waitFor({ state: "hidden" });
    await this.command("Notifications: Clear All Notifications");
    await this.page.keyboard.press("Control+p");
    await this.pick(path.basename((this.opened = name)));
    await this.page
      .locator(".tab.active", { hasText: path.basename(name) })
      .first()
      .waitFor();
  }

  async openModel(name: string): Promise<void> {
    await this.open(name);
    await this.status.filter({ hasText: "irlens:" }).waitFor();
  }

  async save(): Promise<void> {
    await this.command("File: Save");
    await this.page.locator(".tab.dirty").waitFor({ state: "detached" });
  }

  async menu(entry: string): Promise<void> {
    await this.status.click();
    await this.page.locator(".quick-input-title", { hasText: "irlens" }).waitFor();
    await this.pick(entry);
  }

  /** Takes an entry of the open quick pick or file dialog. */
  async choose(name: string): Promise<void> {
    await this.page
      .locator(".quick-input-list .monaco-list-row", { hasText: name })
      .first()
      .click();
    // The list is gone, and the text that was under it would show its hover.
    await this.parkMouse();
  }

  /** Puts the cursor into the first `content` in the file that was opened last. */
  async goTo(content: string): Promise<void> {
    const text = readFileSync(path.join(this.folder, this.opened), "utf8");
    const lines = text.slice(0, text.indexOf(content) + content.length).split("\n");
    const [line, column] = [lines.length, lines.at(-1)!.length + 1];
    await this.command("View: Focus First Editor Group");
    await this.page.keyboard.press("Control+g");
    await this.pick(`line ${line}`, `:${line}:${column}`);
    await this.page.locator(".statusbar-item", { hasText: `Ln ${line},` }).waitFor();
  }

  /** Shows the hover at the cursor, and waits until it has `content`. */
  async hover(content: string): Promise<Locator> {
    await this.page.keyboard.press("Control+k");
    await this.page.keyboard.press("Control+i");
    const hover = this.page.locator(".monaco-hover", { hasText: content });
    await hover.waitFor();
    return hover;
  }

  /** The inside of the view that was opened last. */
  view(): FrameLocator {
    return this.page
      .locator("iframe.webview.ready")
      .last()
      .contentFrame()
      .locator("#active-frame")
      .contentFrame();
  }

  /** Where it brings up no tooltip. */
  async parkMouse(): Promise<void> {
    await this.page.mouse.move(1000, 16);
  }

  async setTheme(colorScheme: "light" | "dark"): Promise<void> {
    await this.page.emulateMedia({ colorScheme });
    await this.page
      .locator(`.monaco-workbench.${colorScheme === "dark" ? "vs-dark" : "vs"}`)
      .waitFor();
  }

  /** In both themes. That is slow, so it is done only for `make screenshots`. */
  async screenshot(name: string): Promise<void> {
    for (const theme of process.env.IRLENS_SCREENSHOTS ? (["light", "dark"] as const) : []) {
      await this.parkMouse();
      await this.setTheme(theme);
      // Nothing tells when the text has its colours again.
      await this.page.waitForTimeout(2000);
      await this.page.screenshot({ path: `build/screenshots/${name}-${theme}.png` });
    }
  }
}

async function addressOf(server: ChildProcess): Promise<string> {
  for await (const line of createInterface(server.stdout!)) {
    const address = /listening on (http\S+)/.exec(line)?.[1];
    if (address) {
      server.stdout?.resume();
      return address;
    }
  }
  throw new Error("code-server ended before it listened");
}
