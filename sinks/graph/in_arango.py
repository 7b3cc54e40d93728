"""The graph in ArangoDB: bulk document calls, and two queries with bind variables."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from arango.client import ArangoClient
from arango.errno import DOCUMENT_NOT_FOUND
from arango.exceptions import ArangoError, ArangoServerError
from arango.http import DefaultHTTPClient

from ...schemas.facts import Community, Edge, Node
from ...schemas.ids import User
from ...schemas.settings import Settings
from ..guard import Guard
from .store import COMMUNITIES, EDGES, ENTITY_KINDS, INDEXES, Document, GraphStore

GRAPH = "athena_ltm"

OF_USER = "FOR doc IN @@collection FILTER doc.tenant_id == @tenant_id AND doc.user_id == @user_id RETURN doc"
TRAVERSAL = """
FOR origin IN @origins
  FOR vertex, edge, path IN 1..@hops ANY origin GRAPH @graph
    FILTER path.edges[*].confidence ALL >= @min_confidence
    FILTER edge.tenant_id == @tenant_id AND edge.user_id == @user_id
    RETURN DISTINCT edge
"""

_guard = Guard("arangodb", ArangoError)


class _Http(DefaultHTTPClient):
    def __init__(self, settings: Settings) -> None:
        super().__init__(request_timeout=settings.store_timeout_seconds, retry_attempts=1)  # the batch loop waits
        self._ca_file = settings.arangodb_ca_file

    def create_session(self, host: str) -> Any:
        session: Any = super().create_session(host)
        if self._ca_file:  # on each request, since REQUESTS_CA_BUNDLE would win over the session's setting
            session.request = partial(session.request, verify=str(self._ca_file))
        return session


class ArangoGraph(GraphStore):
    def __init__(self, settings: Settings) -> None:
        client = ArangoClient(settings.arangodb_url, http_client=_Http(settings))
        login = settings.arangodb_user, settings.arangodb_password
        self._name = settings.arangodb_database
        self._system: Any = client.db("_system", *login)
        self._database: Any = client.db(self._name, *login)

    async def prepare(self) -> None:
        await _guard.in_thread(self._prepare)

    def _prepare(self) -> None:
        # This list needs no rights on _system, so a user who was given a ready database can run `init`.
        if self._name not in self._system.databases_accessible_to_user():
            self._system.create_database(self._name)
        if not self._database.has_graph(GRAPH):
            kinds = list(ENTITY_KINDS)
            edges = {"edge_collection": EDGES, "from_vertex_collections": kinds, "to_vertex_collections": kinds}
            self._database.create_graph(GRAPH, edge_definitions=[edges], orphan_collections=[COMMUNITIES])
        for name, fields, unique in INDEXES:
            self._database.collection(name).add_index({"type": "persistent", "fields": fields, "unique": unique})

    async def ping(self) -> None:
        await _guard.in_thread(self._database.version)

    async def _merge(self, collection: str, items: Sequence[Node | Edge | Community]) -> None:
        documents = [
            item.model_dump(mode="json", by_alias=True, exclude_none=True) | {"_key": item.key} for item in items
        ]
        await _guard.in_thread(
            self._database.collection(collection).insert_many,
            documents,
            overwrite_mode="update",
            sync=True,
            raise_on_document_error=True,  # the bulk API reports a failed document inside a successful reply
        )

    async def _delete(self, collection: str, keys: list[str]) -> None:
        def delete() -> None:
            for result in self._database.collection(collection).delete_many([{"_key": key} for key in keys], sync=True):
                if isinstance(result, ArangoServerError) and result.error_code != DOCUMENT_NOT_FOUND:
                    raise result

        await _guard.in_thread(delete)

    async def _of_user(self, collection: str, user: User) -> list[Document]:
        return await self._query(OF_USER, user._asdict() | {"@collection": collection})

    async def _traverse(self, user: User, node_ids: list[str], hops: int, min_confidence: float) -> list[Document]:
        variables = {"origins": node_ids, "hops": hops, "graph": GRAPH, "min_confidence": min_confidence}
        return await self._query(TRAVERSAL, user._asdict() | variables)

    async def _query(self, query: str, variables: Document) -> list[Document]:
        return await _guard.in_thread(lambda: list(self._database.aql.execute(query, bind_vars=variables)))
