// What the server sends. `abs_otel/designer/workspace.py` and `abs_otel/editor/forms.py` make it.

// biome-ignore lint/suspicious/noExplicitAny: a file may hold anything.
type Value = any;
type Place = (string | number)[];
type Edit = { do: "set" | "insert" | "remove" | "move" | "rename"; place: Place; value?: Value };

type Shape = {
  kind: "text" | "names" | "number" | "boolean" | "choice" | "value" | "object" | "rule" | "list" | "map";
  forms?: string[];
  item?: Shape;
  choices?: Value[];
};
type Field = { shape: Shape; help: string; is_required: boolean };
type Form = { help: string; fields: Record<string, Field> };
type Forms = { by_name: Record<string, Form>; rules: Record<string, string> };

type Start = {
  files: string[];
  first: string;
  mayAddFiles: boolean;
  forms: Record<string, Forms>;
  namesUnder: Record<string, string>;
  usualWords: Record<string, string[]>;
  usualGuards: Record<string, [string, Record<string, string>]>;
  seen: { tools: Record<string, string[]>; agents: string[]; fields: Record<string, string[]> };
  conversations: number;
};

type Problem = { line: number; message: string; isWarning: boolean };
type Part = { kind: string; value: Value; names: Record<string, string[]>; rows: Record<string, Value>[] };
type View = {
  text: string;
  documents: Part[];
  lines: [Place, number, number][] | null;
  problems: Problem[];
  isDataset?: boolean;
};
type Progress = {
  lines: { line: number; state: string; reason: string }[];
  is_done: boolean;
  passed: boolean;
  report: string;
};

type OpenFile = {
  name: string;
  view: View;
  saved: string | null;
  version: string;
  undo: string[];
  redo: string[];
  selected: Place;
  backtested?: string;
  backtest?: string;
  isBacktestStale?: boolean;
  run?: Progress;
};
type Action = (data: DOMStringMap) => unknown;
