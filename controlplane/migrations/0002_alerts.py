import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("controlplane", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                ("scheme", models.CharField(max_length=40)),
                ("sealed_url", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("channel", models.CharField(max_length=100)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("tone", models.CharField(max_length=10)),
                ("title", models.TextField()),
                ("body", models.TextField()),
                ("thread", models.CharField(default="", max_length=32)),
                ("attempts", models.IntegerField(default=0)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Incident",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=40)),
                ("subject", models.CharField(max_length=200)),
                ("state", models.CharField(default="over", max_length=10)),
                ("since", models.DateTimeField()),
                ("title", models.TextField(default="")),
                ("path", models.TextField(default="")),
                ("thread", models.CharField(default="", max_length=32)),
                ("resolved_at", models.DateTimeField(null=True)),
                ("relapses", models.IntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("kind"), models.F("subject"), name="one_incident_a_problem"
                    )
                ],
            },
        ),
    ]
