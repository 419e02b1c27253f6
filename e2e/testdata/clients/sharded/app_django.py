"""See README.md."""

import io
import sys
from pathlib import Path

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import DataError, connection

url, version, action, directory = sys.argv[1:]
sys.path += [directory, str(Path(__file__).parent.parent)]

from drivers import django_database

package = Path(directory, "store_migrations")
package.mkdir(exist_ok=True)
(package / "__init__.py").touch()
settings.configure(
    VERSION=version,
    DATABASES={"default": django_database(url)},
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    INSTALLED_APPS=["store"],
    MIGRATION_MODULES={"store": package.name},
)
django.setup()


def manage(*args):
    out = io.StringIO()
    call_command(*args, stdout=out, no_color=True)
    return out.getvalue()


made, applied = manage("makemigrations", "store"), manage("migrate")
print("changes", "No changes detected" not in made or "No migrations to apply" not in applied)
if action == "insert":
    for model in apps.get_models():
        model.objects.create(name="one")
        model.objects.bulk_create([model(name="two"), model(name="three")])

tenant = str(Path(directory, "tenant.json"))
if action == "export":
    users = apps.get_model("store", "User").objects
    keys = list(users.order_by("-id").values_list("id", flat=True)[:2])
    manage("dumpdata", "store.User", "--pks", ",".join(map(str, keys)), "--output", tenant)
    users.filter(id__in=keys).delete()
if action == "import":
    try:
        manage("loaddata", tenant)
    except DataError as error:
        print("plain loaddata:", error)
    connection.ops.sequence_reset_sql = lambda *args: []
    print(manage("loaddata", tenant))
