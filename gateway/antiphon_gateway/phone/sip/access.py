"""Who may call: an address on the allow-list, or a caller who proves the password."""

import hmac
import logging
import secrets
import time

from aiosipua import AuthChallenge, SipDigestAuth, build_credentials, parse_auth, stringify_auth

from ...network import is_allowed
from ...rates import PerMinute
from ...settings import Settings
from .transactions import Incoming

logger = logging.getLogger(__name__)

REALM = "antiphon"
NONCE_SECONDS = 60


class Access:
    def __init__(self, settings: Settings) -> None:
        self._networks, self._key = settings.sip_allow, secrets.token_bytes(32)
        name, password = settings.sip_username, settings.sip_password
        self._account = (
            name and password and SipDigestAuth(name, password.get_secret_value().strip())
        )
        self._failures, self._most_failures = PerMinute(), settings.max_failed_auths_per_minute
        self._used: dict[str, float] = {}
        """Proofs, for as long as their nonces would last."""

    def is_listed(self, host: str) -> bool:
        return is_allowed(host, self._networks)

    def may_ask(self, host: str) -> bool:
        return bool(self._account) or self.is_listed(host)

    def admits(self, invite: Incoming) -> bool:
        """If not, the caller has been challenged or refused."""
        if self.is_listed(invite.peer.host):
            return True
        headers = invite.request.get_header_values("Authorization")
        proofs = ({k.lower(): v for k, v in parse_auth(each).params.items()} for each in headers)
        proof = next((each for each in proofs if each.get("realm") == REALM), None)
        host = invite.peer.host
        if not (proof and self._is_fresh(proof, host)):  # so a forged address can guess nothing
            challenge = _challenge(self._nonce(str(int(time.time())), host))
            challenge.params |= {"stale": "true"} if proof else {}
            invite.respond(401, {"WWW-Authenticate": stringify_auth(challenge)})
        elif self._failures.is_used_up(host):
            invite.respond(503, {"Retry-After": "60"})
        elif not self._fits_password(proof):
            self._failures.take(host, self._most_failures)
            logger.warning("Refusing a SIP call from %s: wrong password.", host)
            invite.respond(403)
        else:
            self._used[proof["response"].lower()] = time.time() + NONCE_SECONDS
            return True
        return False

    def _nonce(self, issued_at: str, host: str, salt: str = "") -> str:
        """It vouches for itself, so a stranger's INVITE costs no memory."""
        stem = f"{issued_at}.{salt or secrets.token_hex(8)}"
        return f"{stem}.{hmac.digest(self._key, f'{stem} {host}'.encode(), 'sha256').hex()[:32]}"

    def _fits_password(self, proof: dict[str, str]) -> bool:
        challenge = _challenge(proof.get("nonce", ""), "auth" if "qop" in proof else "")
        try:
            count, cnonce = int(proof.get("nc", "1"), 16), proof.get("cnonce", "")
        except ValueError:
            return False
        wanted = self._account and build_credentials(
            self._account,
            challenge,
            "INVITE",
            proof.get("uri", ""),
            nonce_count=count,
            cnonce=cnonce,
        )
        return bool(wanted and _equal(wanted.params["response"], proof.get("response", "").lower()))

    def _is_fresh(self, proof: dict[str, str], host: str) -> bool:
        now, nonce = time.time(), proof.get("nonce", "")
        issued_at, _, rest = nonce.partition(".")
        self._used = {key: end for key, end in self._used.items() if end > now}
        return (
            _equal(self._nonce(issued_at, host, rest.partition(".")[0]), nonce)
            and proof.get("response", "").lower() not in self._used
            and now <= int(issued_at) + NONCE_SECONDS
        )


def _challenge(nonce: str, qop: str = "auth") -> AuthChallenge:
    return AuthChallenge("Digest", {"realm": REALM, "nonce": nonce, "algorithm": "MD5", "qop": qop})


def _equal(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(), other.encode())
