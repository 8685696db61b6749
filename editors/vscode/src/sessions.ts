// Sessions in the Test Explorer, and a Run link above each.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { setting } from "./program";

export const SESSION_FILES = "**/*.abs.{yaml,yml}";

interface Session {
  name: string;
  line: number;
}

interface Outcome {
  passed: boolean;
  report: string;
  lines: { line: number; state: string; reason: string }[];
}

const rangeOf = (line: number) => new vscode.Range(line - 1, 0, line - 1, 0);

export function provideSessions(client: LanguageClient): vscode.Disposable {
  const controller = vscode.tests.createTestController("abs-otel", "ABS sessions");
  const sessionsIn = (uri: vscode.Uri) => client.sendRequest<Session[]>("abs/sessions", { uri: uri.toString() });

  async function discover(uri: vscode.Uri): Promise<vscode.TestItem> {
    const sessions = await sessionsIn(uri);
    const id = uri.toString();
    const file = controller.items.get(id) ?? controller.createTestItem(id, vscode.workspace.asRelativePath(uri), uri);
    const items = new Map<string, vscode.TestItem>();
    for (const { name, line } of sessions) {
      const item = file.children.get(name) ?? controller.createTestItem(name, name, uri);
      item.range = rangeOf(line);
      items.set(name, item);
    }
    file.children.replace([...items.values()]);
    controller.items.add(file);
    return file;
  }

  async function play(run: vscode.TestRun, item: vscode.TestItem, uri: vscode.Uri, token: vscode.CancellationToken) {
    run.started(item);
    await vscode.workspace.save(uri);
    const wish = { uri: uri.toString(), name: item.id, flags: setting<string[]>("runFlags", []) };
    const outcome = await client.sendRequest<Outcome>("abs/run", wish, token);
    run.appendOutput(outcome.report.replaceAll("\n", "\r\n"), undefined, item);
    const messages = outcome.lines
      .filter(({ state }) => state === "fail")
      .map(({ line, reason }) =>
        Object.assign(new vscode.TestMessage(reason), { location: new vscode.Location(uri, rangeOf(line)) }),
      );
    if (outcome.passed) run.passed(item);
    else if (messages.length) run.failed(item, messages);
    else run.errored(item, new vscode.TestMessage(outcome.report));
  }

  async function runAll(request: vscode.TestRunRequest, token: vscode.CancellationToken) {
    const run = controller.createTestRun(request);
    const within = (items: vscode.TestItemCollection) => [...items].map(([, item]) => item);
    const isWanted = (item: vscode.TestItem) => !request.exclude?.includes(item);
    const chosen = (request.include ?? within(controller.items)).filter(isWanted);
    for (const item of chosen.flatMap((each) => (each.parent ? [each] : within(each.children))).filter(isWanted)) {
      if (!item.uri || token.isCancellationRequested) continue;
      await play(run, item, item.uri, token).catch((error) =>
        token.isCancellationRequested ? run.skipped(item) : run.errored(item, new vscode.TestMessage(String(error))),
      );
    }
    run.end();
  }

  async function runOne(uri: vscode.Uri, name: string) {
    const item = (await discover(uri)).children.get(name);
    if (item) await runAll(new vscode.TestRunRequest([item], [], profile), new vscode.CancellationTokenSource().token);
  }

  async function provideCodeLenses({ uri }: vscode.TextDocument) {
    return [...(await discover(uri)).children].flatMap(([name, { range }]) =>
      range ? [new vscode.CodeLens(range, { title: "▶ Run", command: "abs-otel.run", arguments: [uri, name] })] : [],
    );
  }

  const profile = controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, runAll, true);
  const watcher = vscode.workspace.createFileSystemWatcher(SESSION_FILES);
  watcher.onDidCreate(discover);
  watcher.onDidChange(discover);
  watcher.onDidDelete((uri) => controller.items.delete(uri.toString()));
  vscode.workspace.findFiles(SESSION_FILES, "**/{node_modules,.venv,venv}/**").then((uris) => uris.map(discover));
  return vscode.Disposable.from(
    controller,
    watcher,
    vscode.commands.registerCommand("abs-otel.run", runOne),
    vscode.languages.registerCodeLensProvider({ scheme: "file", pattern: SESSION_FILES }, { provideCodeLenses }),
  );
}
