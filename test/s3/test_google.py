"""Google Cloud Storage's dialect, against a stand-in that turns it into requests for MinIO."""

import hashlib
import hmac
import re

from object_store import ACCESS_KEY, REGION, SECRET_KEY
from store_proxy import Handler, error_body, first_of_each
from twinned import Twinned

AUTHORIZATION = re.compile(
    rf"GOOG4-HMAC-SHA256 Credential={ACCESS_KEY}/(\d{{8}}/{REGION}/storage/goog4_request),"
    r" ?SignedHeaders=([^,]+), ?Signature=(\w+)"
)


def is_signed(method, target, headers, body):
    scope, names, signature = AUTHORIZATION.fullmatch(headers["authorization"]).groups()
    path, _, query = target.partition("?")
    lines = [f"{name}:{headers[name]}" for name in names.split(";")]
    canonical = [method, path, query, *lines, "", names, hashlib.sha256(body).hexdigest()]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"GOOG4{SECRET_KEY}".encode()
    for text in [
        *scope.split("/"),
        f"GOOG4-HMAC-SHA256\n{headers['x-goog-date']}\n{scope}\n{digest}",
    ]:
        key = hmac.digest(key, text.encode(), "sha256")
    return key.hex() == signature


class GoogleHandler(Handler):
    """A generation stands for an ETag. A PUT ignores HTTP's own conditions, and copies no part."""

    def ask_store(self, body):
        sent = {name.lower(): value for name, value in self.headers.items()}
        if not is_signed(self.command, self.path, sent, body) or "x-amz-" in str(list(sent)):
            return 403, {}, error_body("SignatureDoesNotMatch")
        if "x-goog-copy-source-range" in sent:
            return 400, {}, error_body("NotImplemented")
        dropped = {"authorization", "x-goog-date", "x-goog-content-sha256"}
        dropped |= {"if-match", "if-none-match"} if self.command == "PUT" else set()
        generation = sent.pop("x-goog-if-generation-match", None)
        self.headers = {n.replace("x-goog-", "x-amz-"): sent[n] for n in sent.keys() - dropped}
        if generation == "0":
            self.headers["if-none-match"] = "*"
        elif generation is not None:
            self.headers["if-match"] = f'"{int(generation):032x}"'
        status, headers, reply = super().ask_store(body)
        headers = {name.lower().replace("x-amz-", "x-goog-"): headers[name] for name in headers}
        if "etag" in headers:
            headers["x-goog-generation"] = str(int(headers["etag"][1:33], 16))
        if status != 200 or self.command != "HEAD":
            headers.pop("content-length", None)
        headers.pop("transfer-encoding", None)
        return status, headers, reply


def test_commits_go_by_generations(db, store, proxy, public_bucket):
    proxy.RequestHandlerClass = GoogleHandler
    db.execute("ALTER SERVER hudi OPTIONS (ADD dialect 'google')")
    table = Twinned(db, public_bucket("s3:*"), more=", s text")
    long_text = "SELECT string_agg(md5(id || '.' || i), '') FROM generate_series(1, 20000) i"
    table.write(f"UPDATE {{}} SET p = 0, s = ({long_text})")
    proxy.rule = first_of_each("lose_reply", lambda request: request.method == "PUT")
    table.update()
    table.assert_sound()
    assert any("partNumber" in request.target for request in proxy.requests)
    assert {"0"} < {r.headers.get("x-goog-if-generation-match", "0") for r in proxy.requests}
