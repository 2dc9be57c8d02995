"""What one model's server takes in a request, learnt from its refusals."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headwater.inference.endpoint import Refusal

# Fields that a request works without, each with the words by which a server complains of it.
_OPTIONAL = {
    "logprobs": "logprob|log prob",
    "top_logprobs": "logprob|log prob",
    "chat_template_kwargs": "chat_template_kwargs",
    "reasoning_effort": "reasoning|think",
    "response_format": "response_format|json_schema",
    "temperature": "temperature",
}
_LEAST_CAP = re.compile(r"max_\w*tokens.*expected a value >= (\d{1,4})\b")
_TOOLS_NEED_NO_REASONING = re.compile(r"tools.*reasoning_effort to .?none")


class Dialect(Struct, frozen=True):
    cap_field: str
    least_cap: int = 1
    refused: frozenset[str] = frozenset()
    tools_need_no_reasoning: bool = False

    def request(self, wishes: dict[str, Any], cap: int) -> dict[str, Any]:
        body = {field: value for field, value in wishes.items() if field not in self.refused}
        if self.tools_need_no_reasoning and "tools" in body:
            body["reasoning_effort"] = "none"
        return {**body, self.cap_field: max(cap, self.least_cap), "stream": False}

    def as_told(self, refusal: Refusal) -> "Dialect":
        """With the change that the server asked for, if it asked for one."""
        if least := _LEAST_CAP.search(refusal.message.lower()):
            return replace(self, least_cap=max(self.least_cap, int(least[1])))
        if _TOOLS_NEED_NO_REASONING.search(refusal.said):
            return replace(self, tools_need_no_reasoning=True)
        if "max_completion_tokens" in refusal.said:
            return replace(self, cap_field="max_completion_tokens")
        return self

    def plainer(self, refusal: Refusal, body: dict[str, Any]) -> "Dialect":
        """Without the optional fields that the refusal may be about."""
        sent = (body.keys() & _OPTIONAL.keys()) - self.refused
        suspects = {field for field in sent if re.search(_OPTIONAL[field], refusal.said)}
        # A strict server may not say which field it does not know.
        if not suspects and refusal.http_status in (400, 422):
            suspects = (
                sent & {"chat_template_kwargs"} or sent & {"reasoning_effort"} or sent - {"temperature"}
            )
        return replace(self, refused=self.refused | suspects)
