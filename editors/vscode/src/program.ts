// Finds the workspace's abs-otel.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

export interface Program {
  path: string;
  folder: string | undefined;
}

export const INSTALL = 'In a clone of abs-otel, with the environment of this workspace, run: pip install ".[editor]"';

export function setting<T>(name: string, otherwise: T): T {
  return vscode.workspace.getConfiguration("abs-otel").get(name, otherwise);
}

export async function output(program: Program, ...words: string[]): Promise<string> {
  return (await promisify(execFile)(program.path, words, { cwd: program.folder })).stdout;
}

/** Says what to install if there is none. */
export async function findProgram(): Promise<Program | undefined> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const chosen = setting("path", "");
  const candidates = chosen ? [path.resolve(folder ?? "", chosen), chosen] : await usualPlaces(folder);
  for (const candidate of candidates) {
    const program = { path: candidate, folder };
    if (await output(program, "--version").catch(() => "")) return program;
  }
  const where = chosen ? `at ${chosen}` : "in this workspace's environment or on PATH";
  vscode.window.showErrorMessage(`abs-otel was not found ${where}. ${INSTALL}. Or set abs-otel.path.`);
  return undefined;
}

async function usualPlaces(folder: string | undefined): Promise<string[]> {
  const python = await vscode.extensions.getExtension("ms-python.python")?.activate();
  const interpreter: string | undefined = python?.environments?.getActiveEnvironmentPath()?.path;
  const environments = [...[".venv", "venv"].map((name) => folder && path.join(folder, name)), process.env.VIRTUAL_ENV];
  const bin = process.platform === "win32" ? "Scripts" : "bin";
  const folders = [
    interpreter && path.dirname(interpreter),
    ...environments.map((each) => each && path.join(each, bin)),
  ];
  return [...folders.flatMap((each) => (each && existsSync(each) ? [path.join(each, "abs-otel")] : [])), "abs-otel"];
}
