"""The templates, in which every value is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rsvr.core.common.wording import count, listing
from rsvr.service.report import phrases
from rsvr.service.report.chart import SIDE

_environment = Environment(
    loader=PackageLoader("rsvr.service.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters |= {
    "apart_from": phrases.apart_from,
    "cell": phrases.cell,
    "day": phrases.day,
    "number": phrases.number,
    "percent": phrases.percent,
    "r2": phrases.r2,
    "short": phrases.shorten,
    "within": phrases.within,
    "signed": phrases.signed,
}
_environment.globals |= {"count": count, "listing": listing, "reasons": phrases.REASONS, "side": SIDE}


def render(template: str, /, **values: object) -> str:
    return _environment.get_template(template).render(values)
