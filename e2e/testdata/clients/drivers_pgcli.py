"""Usage: drivers_pgcli.py URL. Prints what pgcli's completer learns, which it does in a thread that hides errors."""

import sys
from urllib.parse import urlsplit

from pgcli.completion_refresher import CompletionRefresher
from pgcli.pgcompleter import PGCompleter
from pgcli.pgexecute import PGExecute

url = urlsplit(sys.argv[1])
executor, completer = PGExecute(url.path[1:], url.username, "", url.hostname, url.port), PGCompleter()
for refresh in CompletionRefresher.refreshers.values():
    refresh(completer, executor)
print("functions", "snowflake_id" in completer.dbmetadata["functions"]["public"])
