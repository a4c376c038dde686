"""Does what a service would with an identity token. Its arguments are the keys' URL, the audience and the token."""

import sys

import jwt

url, audience, token = sys.argv[1:]
key = jwt.PyJWKClient(url).get_signing_key_from_jwt(token)
try:
    claims = jwt.decode(token, key, algorithms=["ES256"], audience=audience, issuer="paddock-egress")
    print(claims["sub"], claims["sandbox_uid"], claims["claim"], claims["creator"])
except jwt.InvalidTokenError as error:
    print(type(error).__name__)
