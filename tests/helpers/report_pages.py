"""Ways to read a report, in a browser or as a file."""

import json
import re

HOSTILE = """</script><img src=x onerror="window.hacked=1"><a href="x">%{y}{{7*7}}</a> 层"""


def data_of(folder):
    return json.loads(re.search(r'id="data">(.*?)</script>', (folder / "report.html").read_text("utf-8"))[1])


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def column(page, table, head):
    return page.locator(f"{table} tbody td[data-label='{head}']").all_inner_texts()


def fields(page, selector):
    return dict(each.split("=", 1) for each in page.locator(f"{selector} span").all_text_contents())


def chosen(page, selector):
    return page.locator(f"{selector} option:checked").text_content()
