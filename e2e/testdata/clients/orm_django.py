"""Usage: orm_django.py DIR URL ROUND. Migrates, inserts, and prints each row's table, name and ID.

DIR keeps the migrations from one round to the next.
"""

import io
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from drivers import django_database

directory, url, round = sys.argv[1:]
package = Path(directory, "shop_migrations")
package.mkdir(exist_ok=True)
(package / "__init__.py").touch()
sys.path.append(directory)
settings.configure(
    DATABASES={"default": django_database(url)},
    INSTALLED_APPS=["shop"],
    MIGRATION_MODULES={"shop": package.name},
)
django.setup()


def manage(*args):
    out = io.StringIO()
    call_command(*args, stdout=out, no_color=True)
    return out.getvalue()


manage("makemigrations", "shop")
manage("migrate")
assert "id = models.BigAutoField(primary_key=True)" in manage("inspectdb", "invoices")
with connection.cursor() as cursor:
    sequences = connection.introspection.get_sequences(cursor, "invoices")
    assert [s["name"] for s in sequences] == ["invoices_id_seq"], sequences

from shop.models import Event, Invoice, Note

for model in Event, Invoice:
    rows = [model.objects.create(name=f"{round}1")]
    rows += model.objects.bulk_create(model(name=f"{round}{n}") for n in (2, 3, 4))
    rows.append(model.objects.get_or_create(name=f"{round}5")[0])
    for row in rows:
        print(model._meta.db_table, row.name, row.id)

note = Note.objects.create()
Note.objects.bulk_create([Note(), Note()])
assert note.id > Event.objects.latest("id").id
assert Note.objects.filter(id__gt=note.id).count() == 2
