"""The hosted AI Evaluator service."""

from typing import Any

import httpx

from abs_otel.judges import prompts
from abs_otel.judges.failure import NoJudgement, refusal
from abs_otel.judges.options import JudgeOptions
from abs_otel.judges.scores import Scale
from abs_otel.rules.questions import Answer, Question

_METRICS = {"Groundedness": "hallucination", "Relevance": "answer_relevancy"}
_THRESHOLD = 0.7


def evaluate(question: Question, options: JudgeOptions) -> Answer:
    metric = _METRICS.get(question.type, "g_eval")
    material = {name: prompts.without_blobs(value) for name, value in prompts.material(question).items()}
    row = {
        "input": prompts.request(question) if metric == "g_eval" else material["query"],
        "response": material["response"] or prompts.transcript(question.steps),
    }
    if material["context"]:
        row["context"] = material["context"]
    body: dict[str, Any] = {"rows": [row], "metrics": [metric]}
    if (threshold := question.rule.get("threshold")) is not None:
        body["thresholds"] = {metric: threshold}

    url = options.adapter_url or options.env("AIEVALUATOR_ENGINE_URL") or "https://api.aievaluator.dev"
    key = options.adapter_key or options.env("AIEVALUATOR_API_KEY")
    response = httpx.post(
        f"{url.rstrip('/')}/api/v1/evaluations/direct",
        json=body,
        headers={"X-API-Key": key} if key else {},
        timeout=options.timeout,
    )
    if not response.is_success:
        raise refusal(response.status_code, response.text)
    try:
        result = response.json()["results"][0]
        score = Scale().score(result["scores"][metric])
        reason = ((result.get("details") or {}).get(metric) or {}).get("reason")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NoJudgement(f"the answer has no {metric} score: {response.text}") from error
    passed = score >= (_THRESHOLD if threshold is None else threshold)
    return Answer(score, str(reason or f"{metric} scored {score:g}."), passed=passed)
