// A thin client: the language server, the runner and the designer are all abs-otel's.

import * as vscode from "vscode";
import { LanguageClient, RevealOutputChannelOn } from "vscode-languageclient/node";
import { openDesigner } from "./designer";
import { findProgram, INSTALL, output, type Program, setting } from "./program";
import { provideSessions, SESSION_FILES } from "./sessions";

const FILES = [SESSION_FILES, "**/*.policy.{yaml,yml}", "**/abs.config.{yaml,yml}"];

let client: LanguageClient | undefined;
let sessions: vscode.Disposable | undefined;

async function start(): Promise<void> {
  await deactivate();
  const program = await findProgram();
  if (!program) return;
  const server = {
    command: program.path,
    args: ["lsp", "--", ...setting<string[]>("traffic", [])],
    options: { cwd: program.folder },
  };
  const documentSelector = FILES.map((pattern) => ({ scheme: "file", pattern }));
  client = new LanguageClient("abs-otel", server, {
    documentSelector,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
  });
  try {
    await client.start();
    sessions = provideSessions(client);
  } catch {
    vscode.window.showErrorMessage(`${program.path} could not start its language server. ${INSTALL}`);
  }
}

async function init(program: Program): Promise<void> {
  if (!program.folder) throw new Error("Open a folder first.");
  await output(program, "init");
  const [first] = await vscode.workspace.findFiles(`sessions/${SESSION_FILES}`, undefined, 1);
  if (first) await vscode.window.showTextDocument(first);
}

export async function activate({ subscriptions }: vscode.ExtensionContext): Promise<void> {
  async function design(program: Program, chosen?: vscode.Uri): Promise<void> {
    const file = chosen ?? vscode.window.activeTextEditor?.document.uri;
    if (!file) throw new Error("Open a session or a policy first.");
    subscriptions.push(await openDesigner(program, file));
  }

  function command(name: string, work: (program: Program, file?: vscode.Uri) => Promise<void>) {
    return vscode.commands.registerCommand(name, async (file?: vscode.Uri) => {
      const program = await findProgram();
      if (program)
        await work(program, file).catch((error) => vscode.window.showErrorMessage(error.stderr || error.message));
    });
  }

  subscriptions.push(
    command("abs-otel.design", design),
    command("abs-otel.init", init),
    vscode.commands.registerCommand("abs-otel.restart", start),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("abs-otel.path") || change.affectsConfiguration("abs-otel.traffic")) start();
    }),
  );
  await start();
}

export async function deactivate(): Promise<void> {
  sessions?.dispose();
  if (client?.isRunning()) await client.stop();
  [client, sessions] = [undefined, undefined];
}
