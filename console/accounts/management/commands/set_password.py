import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.accounts import services
from console.accounts.models import User
from scheduler.errors import InputError


class Command(BaseCommand):
    help = "Set a user's password to the first line of standard input."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> None:
        try:
            user = User.objects.get(username=username)
            services.set_password(actor=None, user=user, password=sys.stdin.readline().rstrip("\r\n"))
        except (User.DoesNotExist, InputError) as error:
            raise CommandError(error, returncode=2) from error
