"""What each kind of server answers, with the quirks that its makers document."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass

TRIAL = "Write a long and surprising story"
WORDS = ["add", "take", "share", "count", "apples", "pears", "coins", "boxes", "twice", "then"]
OWNERS = {"vllm": "vllm", "sglang": "sglang", "llama.cpp": "llamacpp", "openai": "system"}
OPENAI_FIELDS = {
    *("model", "messages", "prompt", "temperature", "top_p", "seed", "stop", "n", "logprobs"),
    *("top_logprobs", "max_tokens", "max_completion_tokens"),
}
MAX_CHOICES = {"openai": 128, "llama.cpp": 4}
CHATML = "{%- for message in messages -%}\n  {{- '<|im_start|>' + message.role + ..."
THOUGHT = "Let me think. The answer is 0."


class Refused(Exception):
    """Its arguments are a status and a body."""


def refuse(message, param=None, status=400):
    raise Refused(status, {"error": {"message": message, "param": param}})


def write_rationale(prompt, rng):
    words = " ".join(rng.choices(WORDS, k=8))
    return f"We {words}. The answer is {rng.choice([4, 4, 4, 5, 6])}."


def tokenize(text):
    return re.findall(r" ?\w+|[^\w]", text)


def logprob_of(token):
    return -len(token) / 8


@dataclass
class Persona:
    kind: str
    model: str
    write: Callable
    base_model: bool = False
    thinks: bool = False
    """At OpenAI it then refuses temperature, top-p, stops and log-probabilities."""
    greedy: bool = False
    shared_seed: bool = False
    """The choices of one request are identical."""
    max_choices: int | None = None
    ignores: tuple[str, ...] = ()
    refuses: tuple[str, ...] = ()
    context: int = 8192
    token_cap: int = 10**6

    def is_sampling(self, body):
        return bool(body) and len(body) > 1 and TRIAL not in prompt_of(body)

    def answer(self, path, body):
        pages = self.pages()
        if path in pages:
            if body and body["model"] != self.model:
                refuse(f"model '{body['model']}' not found", status=404)
            return pages[path]
        native = self.kind == "ollama" and path in ("/api/generate", "/api/chat")
        if not native and path not in ("/v1/completions", "/v1/chat/completions"):
            raise Refused(404, {"detail": "Not Found"})
        self.check(body)
        if native:
            return self.ollama_reply(body)
        return self.openai_reply(body)

    def pages(self):
        entry = {"id": self.model, "owned_by": OWNERS.get(self.kind, "library")}
        pages = {"/v1/models": {"object": "list", "data": [entry]}}
        if self.kind in ("vllm", "sglang"):
            entry["max_model_len"] = self.context
        if self.kind == "llama.cpp":
            pages["/props"] = {
                "total_slots": 4,
                "default_generation_settings": {"n_ctx": self.context},
                "chat_template": CHATML if self.base_model else "{{ messages }}",
            }
        if self.kind == "ollama":
            pages["/api/version"] = {"version": "0.33.0"}
            template = "{{ .Prompt }}" if self.base_model else "<user>{{ .Prompt }}"
            pages["/api/show"] = {"template": template}
        if self.kind == "transformers":
            pages["/openapi.json"] = {"paths": {"/load_model": {}}}
        return pages

    def check(self, body):
        kind, chat, n = self.kind, "messages" in body, body.get("n", 1)
        if body["model"] != self.model and kind not in ("llama.cpp", "sglang"):
            refuse(f"The model `{body['model']}` does not exist.", status=404)
        if chat and self.base_model and kind not in ("llama.cpp", "ollama"):
            refuse("The tokenizer has no chat template.")
        if kind == "openai" and not chat and not self.base_model:
            refuse("This is a chat model, not supported in v1/completions.", status=404)
        if kind == "openai":
            for field in body.keys() - OPENAI_FIELDS:
                refuse(f"Unrecognized request argument supplied: {field}")
        if kind == "transformers" and (odd := body.keys() - OPENAI_FIELDS - {"generation_config"}):
            raise Refused(422, {"detail": f"Unexpected fields in the request: {odd}"})
        refuses = self.refuses
        if kind == "openai" and self.thinks:
            refuses = ("max_tokens", "temperature", "top_p", "logprobs", "stop")
        for field in refuses:
            if field in body:
                refuse(f"Unsupported parameter: '{field}' is not supported.", field)
        if n > (self.max_choices or MAX_CHOICES.get(kind, 16384)):
            refuse("Invalid 'n': integer above maximum value.", "n")
        if kind == "vllm" and n > 1 and body.get("temperature") == 0:
            refuse("Greedy sampling makes one choice only.")
        if body.get("temperature", 1) > 2:
            refuse("temperature must be in [0, 2].")
        if kind == "sglang" and body.get("top_k") == 0:
            refuse("top_k must be -1 (disable) or at least 1.")
        if kind in ("openai", "vllm") and not 1 <= len(body.get("stop", "x")) <= 4:
            refuse("Give 1 to 4 stop strings.", "stop")
        if len(tokenize(prompt_of(body))) > self.context:
            refuse(f"This model's maximum context length is {self.context} tokens.")

    def generate(self, body, fields, choice):
        """The text, every token that was made, and why it ended."""
        fields = fields | json.loads(fields.get("generation_config", "{}"))
        fields = {name: value for name, value in fields.items() if name not in self.ignores}
        prompt = prompt_of(body)
        seed = fields.get("seed", random.random()) + (0 if self.shared_seed else choice)
        greedy = self.greedy or (self.kind == "transformers" and not fields.get("do_sample"))
        greedy |= fields.get("top_k") == 1
        greedy |= min(fields.get("temperature", 1), fields.get("top_p", 1)) <= 0.01
        rng = random.Random(f"{0 if greedy else seed} {prompt}")
        text = " ".join(rng.choices(WORDS, k=100)) if TRIAL in prompt else self.write(prompt, rng)
        names = ("max_tokens", "max_completion_tokens", "num_predict")
        limit = min([self.token_cap, *(fields[name] for name in names if name in fields)])
        tokens = []
        for token in tokenize(text):
            if len(tokens) == limit:
                return "".join(tokens), tokens, "length"
            tokens.append(token)
            for stop in fields.get("stop", ()):
                if stop in (made := "".join(tokens)):
                    return (
                        made if self.kind == "transformers" else made.split(stop)[0],
                        tokens,
                        "stop",
                    )
        return text, [*tokens, "<|end|>"], "stop"

    def with_thought(self, tokens):
        return ["<think>", *tokenize(THOUGHT), "</think>", "\n\n", *tokens]

    def openai_reply(self, body):
        chat = "messages" in body
        single = self.kind in ("ollama", "transformers") or "n" in self.ignores
        choices, generated = [], 0
        for index in range(1 if single else body.get("n", 1)):
            text, tokens, finish_reason = self.generate(body, body, index)
            choice = {"index": index, "finish_reason": finish_reason, "logprobs": None}
            choice |= {"message": {"content": text}} if chat else {"text": text}
            if chat and self.thinks and self.kind != "openai":
                choice["message"]["reasoning_content"] = THOUGHT
                tokens = self.with_thought(tokens)
            if body.get("logprobs") and self.kind != "transformers":
                objects = chat or self.kind == "llama.cpp"
                choice["logprobs"] = (
                    {"content": as_objects(tokens)} if objects else as_lists(tokens)
                )
            generated += len(tokens)
            choices.append(choice)
        reply = {"choices": choices[::-1], "usage": {"completion_tokens": generated}}
        if self.thinks and self.kind == "openai":
            reply["usage"]["completion_tokens_details"] = {"reasoning_tokens": 64}
        return reply | ({"system_fingerprint": "fp_ollama"} if self.kind == "ollama" else {})

    def ollama_reply(self, body):
        text, tokens, finish_reason = self.generate(body, body["options"], 0)
        reply = {"done": True, "done_reason": finish_reason}
        reply |= {"message": {"content": text}} if "messages" in body else {"response": text}
        if self.thinks and "messages" in body:
            reply["message"]["thinking"] = THOUGHT
            tokens = self.with_thought(tokens)
        if body.get("logprobs"):
            reply["logprobs"] = as_objects(tokens)
        return reply | {"eval_count": len(tokens)}


def prompt_of(body):
    return body["messages"][-1]["content"] if "messages" in body else body["prompt"]


def as_objects(tokens):
    return [{"token": t, "logprob": logprob_of(t), "bytes": list(t.encode())} for t in tokens]


def as_lists(tokens):
    return {"tokens": tokens, "token_logprobs": list(map(logprob_of, tokens)), "text_offset": []}
