"""A small shop's backend, with made-up goods. docs/clients.md says how to run it."""

import os
import secrets
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from urllib.parse import parse_qs, urlsplit

from stream_recs import Client, mint_token

URL = os.environ.get("RECS_URL", "http://localhost:8000")
PRICES = {
    f"{colour} {thing}": 9.5 + at
    for colour in ("Red", "Green", "Blue")
    for at, thing in enumerate(("mug", "teapot", "tray", "lamp"))
}
PAGE = Template(Path(__file__).with_name("shop.html").read_text())
recs = Client(URL, key=os.environ["STREAM_RECS_API_KEY"])


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        """The page gets a token, with which it can act only as this visitor."""
        user = self.visitor()
        page = PAGE.substitute(url=URL, token=mint_token(os.environ["STREAM_RECS_TOKEN_SECRET"], user))
        self.answer(user, page)

    def do_POST(self) -> None:
        """A purchase is sent from here, so that no page can forge revenue."""
        user = self.visitor()
        (item,) = parse_qs(urlsplit(self.path).query)["item"]
        recs.ingest({"user": user, "item": item, "type": "purchase", "price": PRICES[item], "currency": "EUR"})
        self.answer(user, "Thank you.")

    def visitor(self) -> str:
        """A real shop would use its own session, and `recs.merge` the guest when they log in."""
        cookie = SimpleCookie(self.headers["Cookie"]).get("guest")
        return f"guest-{cookie.value if cookie else secrets.token_hex(12)}"

    def answer(self, user: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Set-Cookie", f"guest={user.removeprefix('guest-')}; HttpOnly; SameSite=Lax")
        self.end_headers()
        self.wfile.write(text.encode())


if __name__ == "__main__":
    recs.put_items({"item": item, "title": item, "attributes": {"price": price}} for item, price in PRICES.items())
    recs.put_placements({"name": "home", "options": {"fields": ["price"]}})
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8080))), Shop).serve_forever()
