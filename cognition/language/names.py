"""Gives each thing one spelling, so that its mentions share a node."""

import re
import unicodedata

from .caches import by_word
from .text import word_set

# The usual spelling, then others that no rule could derive. One that may name two things (TF, PS) is left out.
_SPELLINGS = """postgresql postgres psql pgsql, mongodb mongo, kubernetes k8s, javascript js ecmascript, typescript ts,
go golang, c# csharp, c++ cpp cplusplus, f# fsharp, objective_c objc, .net dotnet, python python3, node nodejs,
react reactjs, vue vuejs, angular angularjs, nextjs, nuxt nuxtjs, express expressjs, rails rubyonrails ror,
tailwind tailwindcss, scikit_learn sklearn, neovim nvim, vs_code visualstudiocode, intellij intellijidea,
sql_server mssql, aws amazonwebservices, gcp googlecloud googlecloudplatform, s3 amazons3 awss3, macos osx macosx,
chrome googlechrome, photoshop adobephotoshop"""
_OTHER_SPELLINGS = """machine_learning ml, artificial_intelligence ai, new_york nyc newyorkcity,
united_states usa unitedstatesofamerica, united_kingdom uk"""
_PREFIX = re.compile(r"^(?:(?:the|apache) (?=\S)|(?:microsoft|ms) (?=excel|outlook|powerpoint|azure|sql|windows))")
_LEGAL_FORM = re.compile(r"(?<=\w),? (?:inc|ltd|llc|gmbh|plc|corp)\.?$")
# Between two digits a dot counts: 1.10 is not 1_10.
_SEPARATORS = re.compile(r"(?:[ _-]|(?<=\D)\.|(?<=\d)\.(?!\d))+")

# Widely used tools. The grammar needs no list for "we use X"; this settles "I work in X" and "we moved to X".
_TOOLS = {spellings.split()[0] for spellings in _SPELLINGS.split(",")} | word_set(
    """airflow android arch ansible arduino azure bash bigquery blender c cassandra clickhouse clojure cloudflare css
    dart databricks datadog debian django docker dynamodb elasticsearch elixir emacs erlang excel fastapi fedora figma
    firebase firefox flask flutter fortran git github gitlab gmail godot grafana graphql haskell heroku html ios iphone
    ipad java jenkins jira jupyter kafka kotlin laravel latex linux lua mac macbook mariadb matlab mysql nginx notion
    numpy ocaml outlook pandas perl php powershell prometheus pytorch r rabbitmq redis ruby rust salesforce scala
    shopify slack snowflake spark sql sqlite svelte swift tableau tensorflow terraform ubuntu unity vercel vim windows
    wordpress xcode zig"""
)
# Looked up with no separators, so that "Git Hub" and "Node.js" are found too.
_USUAL = {tool.replace("_", ""): tool for tool in _TOOLS} | {
    spelling.replace("_", ""): spellings[0]
    for spellings in map(str.split, f"{_SPELLINGS},{_OTHER_SPELLINGS}".split(","))
    for spelling in spellings
}


@by_word
def canonical_name(name: str) -> str:
    """Return it in snake_case, ignoring case, separators, a leading "the", a legal form and known short forms."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().replace("’", "'").split())
    spelled = _SEPARATORS.sub("_", _LEGAL_FORM.sub("", _PREFIX.sub("", plain))).strip("_") or plain
    return _USUAL.get(spelled.replace("_", ""), spelled)


@by_word
def is_known_tool(name: str) -> bool:
    return any(canonical_name(part) in _TOOLS for part in (name, name.partition(" ")[0]))
