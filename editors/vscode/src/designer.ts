// `abs-otel design` in a panel beside the file.

import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { type Program, setting } from "./program";

export async function openDesigner(program: Program, file: vscode.Uri): Promise<vscode.Disposable> {
  await vscode.workspace.save(file);
  const named = setting<string[]>("traffic", []);
  const hasStore = existsSync(path.join(program.folder ?? "", ".abs-otel", "store.sqlite"));
  const sources = named.length || !hasStore ? named : [".abs-otel"];
  const flags = ["--no-browser", "--framed", `--open=${path.basename(file.fsPath)}`];
  const server = spawn(program.path, ["design", ...flags, "--", path.dirname(file.fsPath), ...sources], {
    cwd: program.folder,
  });
  const options = { enableScripts: true, enableForms: true, retainContextWhenHidden: true };
  const panel = vscode.window.createWebviewPanel(
    "abs-otel.designer",
    "ABS Designer",
    vscode.ViewColumn.Beside,
    options,
  );
  panel.webview.html = "<p>Starting the designer…</p>";
  panel.onDidDispose(() => server.kill());

  let [said, complaints] = ["", ""];
  server.stderr.on("data", (data) => (complaints += data));
  server.stdout.on("data", async (data) => {
    const wasWhole = said.includes("\n");
    said += data;
    const address = !wasWhole && /(http:\S+)\r?\n/.exec(said)?.[1];
    // In a remote workspace, the port has another address where the browser is.
    if (address)
      panel.webview.html = framed(await vscode.env.asExternalUri(vscode.Uri.parse(new URL(address).origin)), address);
  });
  server.on("close", (code) => code && vscode.window.showErrorMessage(`The designer stopped. ${complaints}`));
  return panel;
}

function framed(origin: vscode.Uri, address: string): string {
  const url = new URL(new URL(address).pathname.slice(1), origin.toString(true).replace(/\/?$/, "/"));
  return `<!doctype html>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; frame-src ${url.origin}">
<iframe title="Designer" src="${url}" style="position: fixed; inset: 0; width: 100%; height: 100%; border: 0"></iframe>`;
}
