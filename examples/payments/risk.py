"""A microservice that decides from a customer's failed payments whether to ask for prepayment.

    uvicorn --app-dir examples/payments risk:app --port 8000

It finds Playfold through PLAYFOLD_URL and PLAYFOLD_TOKEN, and its playbook through SHOP_PLAYBOOK.
"""

import os
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Path

from playfold.client import AsyncClient, NoReply, Unavailable

PLAYBOOK = os.environ.get("SHOP_PLAYBOOK", "shop")

app = FastAPI(title="Risk")
playfold = AsyncClient(timeout=2, retry_for=2)


@app.get("/customers/{customer}/risk")
async def risk(customer: Annotated[str, Path(max_length=64)]) -> dict[str, Any]:
    try:
        answer = await playfold.answer(
            PLAYBOOK, "failed-payments", input={"customer": customer}, previous=True
        )
    except (Unavailable, NoReply) as error:
        raise HTTPException(503, "Ask again shortly.", {"Retry-After": "1"}) from error
    unpaid = sum(payment["cents"] for payment in answer.output)
    return {"failures": len(answer.output), "unpaid_cents": unpaid, "prepay": unpaid > 50_000}
