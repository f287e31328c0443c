"""Suites and cases as an operator writes them. A case that no route could pass is refused."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from evaluations.suites.matching import contains, normalise, pattern, without_required, words
from routeproof_client.schemas import schema_problem, violation
from routes.specs import BUILT_IN_SUITE
from routes.validation import Flag, Json, JsonObject, Line, Name, Share, Spec, Text, one_of, suggest

MAX_CASES = 5_000


def _usable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if problem := schema_problem(schema):
        if "Retrieval is disabled" in problem:
            raise ValueError("A remote `$ref` is never fetched. Put that schema under `$defs`.")
        raise ValueError(f"This is not a usable JSON Schema: {problem}")
    return schema


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,128}", name):
        raise ValueError("A tool's name is letters, digits and `_ . : -`, with no spaces.")
    return name


def _said(text: str) -> str:
    if not normalise(text):
        raise ValueError("Give some text.")
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _no_repeats(kind: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"Two {kind} are named `{name}`. Rename one.")


Schema = Annotated[JsonObject, AfterValidator(_usable_schema)]
ToolName = Annotated[Line, AfterValidator(_tool_name)]
Phrase = Annotated[Text, AfterValidator(_said)]
Phrases = Annotated[list[Phrase], Field(max_length=200), BeforeValidator(_listed)]


class ToolSpec(Spec):
    name: ToolName
    description: Text = ""
    parameters: Schema = {"type": "object", "properties": {}}

    @field_validator("parameters")
    @classmethod
    def _takes_an_object(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if schema.get("type", "object") != "object":
            raise ValueError("Arguments are always an object: use `type: object`.")
        return {"type": "object", **schema} if schema else {"type": "object", "properties": {}}


class PastCallSpec(Spec):
    tool: ToolName
    arguments: JsonObject = {}
    result: Json = {"ok": True}


class CallSpec(PastCallSpec):
    """A call that is owed. Its arguments are matched as a subset."""

    optional: Flag = False  # Allowed, and not owed.
    exact: Flag = False  # Letter case and the order of lists count too.


class MessageSpec(Spec):
    role: Annotated[Literal["user", "assistant"], one_of("user", "assistant")]
    content: Text = ""
    calls: list[PastCallSpec] = []

    @field_validator("role", mode="before")
    @classmethod
    def _has_its_own_field(cls, role: Any) -> Any:
        if role in ("system", "developer"):
            raise ValueError("Put the system prompt in the case's `system`.")
        if role == "tool":
            raise ValueError("Put a tool's result in `result`, in the assistant's `calls`.")
        return role

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.calls and self.role == "user":
            raise ValueError("Only an assistant's message has `calls`.")
        if not self.calls and not self.content.strip():
            raise ValueError("Give `content`.")
        return self


class F1Spec(Spec):
    reference: Phrase
    threshold: Annotated[Share, Field(gt=0)] = 0.5

    @field_validator("reference")
    @classmethod
    def _has_words(cls, reference: str) -> str:
        if not words(reference):
            raise ValueError("Give a reference with words in it.")
        return reference


class RubricSpec(Spec):
    criteria: Phrase
    grader: Name  # The route that grades.


class AnswerSpec(Spec):
    """Every check that is given must hold."""

    contains: Phrases = []
    contains_any: Phrases = []
    excludes: Phrases = []
    equals: Phrase | None = None
    regex: Annotated[Text, Field(min_length=1, max_length=2_000)] | None = None
    json_schema: Schema | None = Field(default=None, alias="schema")
    f1: F1Spec | None = None
    rubric: RubricSpec | None = None

    @field_validator("regex")
    @classmethod
    def _compiles(cls, regex: str | None) -> str | None:
        if regex is not None:
            pattern(regex)
        return regex

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        for needed in [*self.contains, *filter(None, [self.equals])]:
            if any(contains(normalise(needed), barred) for barred in self.excludes):
                raise ValueError(f"`excludes` rules out `{needed[:60]}`, which is required.")
        if self.equals and not all(contains(normalise(self.equals), p) for p in self.contains):
            raise ValueError("No answer can meet both `equals` and `contains`.")
        return self


class CaseSpec(Spec):
    name: Name
    system: Text = ""
    messages: list[MessageSpec] = Field(default=[], max_length=1_000)
    prompt: Text = ""  # May be left out where `messages` ends with a tool's result.
    segment: Name | None = None
    stream: Flag | None = None
    tools: list[ToolSpec] = Field(default=[], max_length=256)
    calls: list[CallSpec] = Field(default=[], max_length=50)
    answer: AnswerSpec | None = None

    @property
    def owed(self) -> list[CallSpec]:
        return [call for call in self.calls if not call.optional]

    @model_validator(mode="after")
    def _can_be_passed(self) -> Self:
        if not self.prompt.strip() and not (self.messages and self.messages[-1].calls):
            raise ValueError("Give a `prompt`: the user's last message.")
        _no_repeats("tools", (tool.name for tool in self.tools))
        schemas = {tool.name: tool.parameters for tool in self.tools}
        for call in self.calls:
            if call.tool not in schemas:
                hint = suggest(call.tool, schemas)
                raise ValueError(f"`calls` names `{call.tool}`, which is not in `tools`. {hint}")
            if problem := violation(without_required(schemas[call.tool]), call.arguments):
                quote = ' Put text in quotes, as in "4417".' if '"string"' in problem else ""
                raise ValueError(
                    f"The `arguments` for `{call.tool}` break its own schema: {problem}.{quote}"
                )
        return self


class SuiteSpec(Spec):
    name: Name
    cases: list[CaseSpec] = Field(min_length=1, max_length=MAX_CASES)

    @field_validator("name")
    @classmethod
    def _not_built_in(cls, name: str) -> str:
        if name == BUILT_IN_SUITE:
            raise ValueError(f"`{name}` is built in. Give this suite another name.")
        return name

    @field_validator("cases")
    @classmethod
    def _distinct(cls, cases: list[CaseSpec]) -> list[CaseSpec]:
        _no_repeats("cases", (case.name for case in cases))
        return cases

    @property
    def graders(self) -> set[str]:
        return {c.answer.rubric.grader for c in self.cases if c.answer and c.answer.rubric}
