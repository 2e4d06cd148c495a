"""`report.html`: one offline page, made from the report alone."""

from stream_sim.report.page.render import render_page as render_page
