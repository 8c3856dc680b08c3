// Starts `agentml lsp`, and starts it again when its settings change.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;
/** Each start or stop waits for the one before it. */
let turn = Promise.resolve();

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  const restart = () => (turn = turn.then(stop).then(start));
  context.subscriptions.push(
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("agentml") && restart()),
  );
  return restart();
};

exports.deactivate = () => turn.then(stop);

async function start() {
  const settings = vscode.workspace.getConfiguration("agentml");
  const command = settings.get("path", "agentml");
  const args = settings.get("lenient") ? ["lsp", "--lenient"] : ["lsp"];
  // Schemas and files of tools are sent too, so that an edit to one counts before it is saved.
  const documentSelector = [
    { language: "agentml", scheme: "untitled" },
    ...["agentml", "json", "jsonc", "yaml"].map((language) => ({ language, scheme: "file" })),
  ];
  const starting = new LanguageClient("agentml", "AgentML", { command, args }, { documentSelector });
  try {
    await starting.start();
    client = starting;
  } catch {
    void vscode.window.showErrorMessage(`Cannot run "${command} lsp". Install agentml, or set agentml.path.`);
  }
}

async function stop() {
  const stopping = client;
  client = undefined;
  // The client ends a server that does not answer, and then fails. That must not block the next start.
  await stopping?.stop().catch(() => {});
}
