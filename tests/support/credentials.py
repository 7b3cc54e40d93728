import jwt

from memstream.schemas.keys import Right, new_key

from .in_process import SECRET


def stored_key(rig, tenant, rights=(Right.READ, Right.WRITE)):
    key, stored = new_key(tenant, "test", list(rights))
    rig.with_stores(lambda stores: stores.mongo.keys.add(stored))
    return key


def signed_token(tenant, user, secret=SECRET, algorithm="HS256", **claims):
    return jwt.encode({"tenant_id": tenant, "user_id": user} | claims, secret, algorithm)
