import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from console.accounts import services
from console.accounts.models import Role
from scheduler.errors import InputError


class Command(BaseCommand):
    help = "Create a user. The password is the first line of standard input."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--role", choices=Role.values, default=Role.VIEWER.value)
        parser.add_argument("--email", default="")
        parser.add_argument("--token", metavar="NAME", help="also make an API token, and print it")

    @transaction.atomic
    def handle(self, *, username: str, role: str, email: str, token: str | None, **options: Any) -> None:
        password = sys.stdin.readline().rstrip("\r\n")
        try:
            user = services.create_user(actor=None, username=username, password=password, role=role, email=email)
            if token:
                self.stdout.write(services.create_token(actor=user, name=token)[1])
        except InputError as error:
            raise CommandError(error, returncode=2) from error
