from django.conf import settings
from django.db import models

second = settings.VERSION == "2"


class User(models.Model):
    name = models.TextField()
    if second:
        email = models.TextField(null=True)

    class Meta:
        db_table = "users"


class Order(models.Model):
    id = (models.BigAutoField if second else models.AutoField)(primary_key=True)
    name = models.TextField()

    class Meta:
        db_table = "orders"


if second:

    class Refund(models.Model):
        name = models.TextField()

        class Meta:
            db_table = "refunds"
