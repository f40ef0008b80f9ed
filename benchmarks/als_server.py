"""What a Python team would write instead: a fitted ALS model behind FastAPI. Clicks go to a Redis list for later."""

import os

import numpy as np
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from pydantic import BaseModel
from redis.asyncio import Redis
from scipy import sparse

from benchmarks.common import movielens


class Event(BaseModel):
    user: str
    item: str
    type: str


users, items = np.array([(int(event["user"]), int(event["item"])) for event in movielens()]).T
likes = sparse.csr_matrix((np.ones(len(users), np.float32), (users, items)))
model = AlternatingLeastSquares(64, iterations=10, num_threads=1)
model.fit(likes, show_progress=False)
store = Redis.from_url(os.environ["REDIS_URL"])
app = FastAPI()


@app.get("/v1/recommend")
async def recommend(user: int) -> dict:
    best, scores = model.recommend(user, likes[user], N=10)
    return {"items": [{"item": str(one), "score": score} for one, score in zip(best, scores.tolist(), strict=True)]}


@app.post("/v1/events")
async def events(event: Event) -> dict:
    await store.rpush("clicks", event.model_dump_json())
    return {"accepted": 1}
