"""The rule that says whether a change breaks those who use a release. Additions never do.

An entry of the surface is a dict. Its `takes` is the shape of what a caller gives, and its `gives` is the shape of what
the caller gets. Every other key must keep its value. A shape is a short form of JSON Schema, with these keys:

- `type`, `format`, `enum`, `pattern` and the limits, such as `maxLength`, mean what they do in JSON Schema.
- `fields`, `items` and `values` hold the shapes inside an object, an array and a mapping.
- `either` lists alternatives, and `nullable` allows null as well.
- `required`, `default` and `position` describe a field, and `closed` marks an object that refuses unknown fields.
- `model` is the name of the class, which is there for the reader and may change.
"""

LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaking_changes(released, present):
    """Return one sentence for each way in which the present entries break the released ones."""
    found = []
    for name, old in released.items():
        if (new := present.get(name)) is None:
            found.append(f"{name} is gone")
            continue
        for key, value in old.items():
            if key in ("takes", "gives"):
                found += _compare(f"{name} {key}", value, new.get(key, {}), is_input=key == "takes")
            elif new.get(key) != value:
                found.append(f"{name}: its {key} was {value!r}, and is now {new.get(key)!r}")
    return found


def _compare(where, old, new, *, is_input):
    problems = _narrower_input(old, new) if is_input else _wider_output(old, new)
    found = [f"{where}: {problem}" for problem in problems]
    if "either" not in old and "either" not in new:
        return found + list(_compare_alike(where, old, new, is_input))
    before, after = old.get("either", [old]), new.get("either", [new])
    for alternative in before:
        # If none of the present alternatives serves, the changes to the closest one are the best explanation.
        attempts = [list(_compare_alike(where, alternative, other, is_input)) for other in after]
        alike = [changes for changes, other in zip(attempts, after, strict=True) if _resemble(alternative, other)]
        found += min(attempts if [] in attempts else alike or attempts, key=len)
    if not is_input and (added := {one.get("type") for one in after} - {one.get("type") for one in before}):
        found.append(f"{where}: it may now be of type {', '.join(sorted(map(str, added)))}")
    return found


def _resemble(old, new):
    return (old.get("type"), old.get("model")) == (new.get("type"), new.get("model"))


def _compare_alike(where, old, new, is_input):
    """Compare two shapes, neither of which has alternatives."""
    for key in ("type", "format"):
        if old.get(key) != new.get(key):
            yield f"{where}: its {key} was {old.get(key)!r}, and is now {new.get(key)!r}"
            return
    if "enum" in new:
        yield from (
            f"{where}: the value {value!r} is gone" for value in old.get("enum", ()) if value not in new["enum"]
        )
    if is_input:
        yield from (f"{where}: {problem}" for problem in _stricter_checks(old, new))
    for key in ("items", "values"):
        if key in old or (is_input and key in new):
            yield from _compare(f"{where}[]", old.get(key, {}), new.get(key, {}), is_input=is_input)
    before, after = old.get("fields", {}), new.get("fields", {})
    for name, field in before.items():
        if name in after:
            yield from _compare(f"{where} > {name}", field, after[name], is_input=is_input)
        else:
            yield f"{where} > {name} is gone"
    if is_input:
        added = [name for name, field in after.items() if name not in before and field.get("required")]
        yield from (f"{where} > {name} is new, and is required" for name in added)


def _narrower_input(old, new):
    if new.get("required") and not old.get("required"):
        yield "it is now required"
    elif not old.get("required") and old.get("default") != new.get("default"):
        yield f"its default was {old.get('default')!r}, and is now {new.get('default')!r}"
    if old.get("nullable") and not new.get("nullable"):
        yield "it may no longer be null"
    if "position" in old and old["position"] != new.get("position"):
        yield f"its position was {old['position']}, and is now {new.get('position')}"


def _wider_output(old, new):
    if old.get("required") and not new.get("required"):
        yield "it may now be left out"
    if new.get("nullable") and not old.get("nullable"):
        yield "it may now be null"


def _stricter_checks(old, new):
    for key in (*LOWER_LIMITS, *UPPER_LIMITS):
        if key in new and (key not in old or (new[key] > old[key] if key in LOWER_LIMITS else new[key] < old[key])):
            yield f"its {key} was {old.get(key)}, and is now {new[key]}"
    for key in ("enum", "closed"):
        if key in new and key not in old:
            yield f"it now refuses {'unknown fields' if key == 'closed' else 'all values but a few'}"
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield f"it must now match {new['pattern']}"
