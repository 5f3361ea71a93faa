const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("hearken").get("command"), args: ["lsp"] };
  client = new LanguageClient("hearken", server, { documentSelector: [{ scheme: "file", language: "hearken" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
