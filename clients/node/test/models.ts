/** Mock models, which make the given tool calls in turn and then answer with all that the tools told them. */

import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import type { ChatResult } from "@langchain/core/outputs";
import type { AgentOutputItem, ApplyPatchOperation } from "@openai/agents";
import { assistantMessage, functionCall, modelResponder, ScriptedModel } from "@openai/agents/testing";

export type Call = [tool: string, args: Record<string, unknown>];

function toItem([tool, args]: Call, callId: string): AgentOutputItem {
  if (tool !== "apply_patch") return functionCall(tool, args, { callId });
  return { type: "apply_patch_call", callId, status: "completed", operation: args as ApplyPatchOperation };
}

export function openAiModel(...calls: Call[]): ScriptedModel {
  const answer = modelResponder(({ request: { input } }) => {
    const results = typeof input === "string" ? [] : input.filter((item) => item.type === "function_call_result");
    const texts = results.map(({ output }) => (typeof output === "object" && "text" in output ? output.text : output));
    return [assistantMessage(texts.join("\n"))];
  });
  return new ScriptedModel([...calls.map((call, index) => [toItem(call, `call-${index}`)]), answer]);
}

export class LangChainModel extends BaseChatModel {
  readonly #calls: Call[];

  constructor(...calls: Call[]) {
    super({});
    this.#calls = calls;
  }

  _llmType(): string {
    return "mock";
  }

  override bindTools(): this {
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const results = messages.filter((message) => message.type === "tool").map((message) => message.text);
    const [name, args] = this.#calls[results.length] ?? [];
    const message =
      name && args
        ? new AIMessage({ content: "", tool_calls: [{ id: `call-${results.length}`, name, args }] })
        : new AIMessage(results.join("\n"));
    return { generations: [{ text: message.text, message }] };
  }
}
