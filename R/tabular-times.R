# Reads a table's dates and times.

# The date, the hour and minute, the seconds, and the offset from UTC.
iso_date <- paste0(
  "^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})",
  "([ T][0-9]{1,2}:[0-9]{2})?(:[0-9.]+)? ?(Z|UTC|[+-][0-9]{2}:?[0-9]{2}|[+-][0-9]{2})?$"
)

iso_part <- function(text, number, default = "") {
  part <- sub(iso_date, paste0("\\", number), text)
  replace(part, part %in% "", default)
}

# Text without an offset is in `zone`, and text in any other form is NA.
text_as_times <- function(text, zone) {
  text <- trimws(text)
  text[!matches(iso_date, text)] <- NA
  clock <- paste0(
    iso_part(text, 1), chartr("T", " ", iso_part(text, 2, " 00:00")), iso_part(text, 3, ":00")
  )
  times <- as.POSIXct(clock, zone, format = "%Y-%m-%d %H:%M:%OS")
  offsets <- iso_part(text, 4, NA)
  given <- !is.na(offsets)
  hhmm <- substr(paste0(sub("Z|UTC", "+00", sub(":", "", offsets[given])), "00"), 1, 5)
  instants <- paste(clock[given], hhmm, recycle0 = TRUE)
  times[given] <- as.POSIXct(instants, "UTC", format = "%Y-%m-%d %H:%M:%OS %z")
  times
}

# The times at which clocks in `zone` show what those of `times` do.
on_the_clock <- function(times, zone) text_as_times(format(times, "%F %R:%OS6"), zone)

# `text` is what the `times` were read from, if anything.
time_details <- function(times, text) {
  zone <- attr(times, "tzone")[1] %||% ""
  # By name, since the fit may be used in a session with another.
  if (!nzchar(zone)) zone <- Sys.getenv("TZ")
  if (!nzchar(zone)) zone <- suppressWarnings(Sys.timezone())
  has_offsets <- function() any(matches("[0-9] ?(Z|UTC)$|:.*[+-]", trimws(text)))
  list(zone = if (is.na(zone)) "" else zone, is_clock = if (!is.null(text) && !has_offsets()) TRUE)
}

as_times <- function(values, column) {
  zone <- column$details$zone %||% "UTC"
  # Where training had no zone, what counts is the time on the clock.
  kept <- if (column$kind == "date") "\\1" else if (isTRUE(column$details$is_clock)) "\\1\\2\\3"
  if (inherits(values, "POSIXct")) {
    if (is.null(kept)) {
      return(values)
    }
    values <- format(replace(values, !is.finite(values), NA), "%F %R:%OS6")
  }
  if (inherits(values, "Date") && zone == "UTC") {
    return(.POSIXct(as.double(values) * 86400, zone))
  }
  text <- as.character(values)
  times <- text_as_times(if (is.null(kept)) text else sub(iso_date, kept, trimws(text)), zone)
  check_converted(times, text, column, "dates")
  times
}

# A trend, and the places in the year, the month, the week and the day.
time_parts <- function(times, column) {
  trend <- list(value = as.double(times) / if (column$kind == "date") 86400 else 1)
  if (is.null(column$details$has_calendar)) {
    return(trend)
  }
  clock <- as.POSIXlt(times, column$details$zone %||% "UTC")
  cycle <- function(share) list(at = share, sin = sinpi(2 * share), cos = cospi(2 * share))
  c(
    trend, year = cycle(clock$yday / 366),
    list(day = as.double(clock$mday), weekday = factor(clock$wday, 0:6)),
    if (column$kind == "time") c(day = cycle((clock$hour + clock$min / 60) / 24))
  )
}

is_duration <- function(x) inherits(x, c("difftime", "Duration", "Period"))

# The classes of lubridate and hms count in seconds, and can't change their units.
plain_duration <- function(x) {
  if (identical(class(x), "difftime")) {
    return(x)
  }
  .difftime(as.double(x), if (inherits(x, "difftime")) units(x) else "secs")
}

# A value that has those units keeps its class, which a term may need.
in_units <- function(x, units) {
  plain <- plain_duration(x)
  if (units(plain) == units) x else `units<-`(plain, units)
}
