"""The templates, in which every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rsvr.core.tables.wording import count
from rsvr.service.report import wording

_environment = Environment(
    loader=PackageLoader("rsvr.service.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "apart_from": wording.apart_from,
    "cell": wording.cell,
    "number": wording.number,
    "percent": wording.percent,
    "r2": wording.r2,
    "short": wording.shorten,
}
_environment.globals |= {"count": count}


def render(template: str, /, **values: object) -> str:
    return _environment.get_template(template).render(values)
