// The parts of proto/rlrc/v1 that are about visits, as JSON.

type VisitOutcome = `VISIT_OUTCOME_${"KNOWN" | "UNKNOWN" | "SPOOF"}`;

interface Visit extends Mention {
  id: string;
  camera: string;
  startTime: string;
  endTime: string;
  outcome: VisitOutcome;
  group: string;
  liveness: Liveness;
  live: boolean;
  quality: number;
  crop: string;
  suggestion?: Candidate;
}

interface Stranger {
  group: string;
  visitCount: string;
  firstStartTime: string;
  lastStartTime: string;
}

interface Attendance extends Mention {
  date: string;
  firstSeen: string;
  lastSeen: string;
  visitCount: string;
}

interface HistoryExtent {
  oldestStartTime?: string;
  maxAge: string;
  recording: boolean;
  cameras: string[];
}

/** A span of time. An end that is left out is open. */
type Span = { since?: string; until?: string };
type VisitQuery = Span &
  Paged & { camera?: string; subjectId?: string; outcome?: VisitOutcome; group?: string; crops?: boolean };
type VisitPage = { visits: Visit[]; nextPageToken: string };
/** The face in a photo whose visits are sought. */
type SoughtFace = { image: Photo; faceBox: Box };

/** One of the History page's lists, for the filters that it was made with. */
interface Listing {
  element: HTMLElement;
  /** Its pager and the like, for above and below it. */
  controls: HTMLElement;
  footer: HTMLElement;
  /** Follows changes to people, where `refresh` does not. */
  follow?(signal: AbortSignal): Promise<void>;
  /** Loads it, or brings it up to date in place. */
  refresh(signal: AbortSignal): Promise<void>;
}

interface Methods {
  "HistoryService/DescribeHistory": [InGallery, HistoryExtent];
  "HistoryService/ListVisits": [InGallery & { query: VisitQuery }, VisitPage];
  "HistoryService/SearchVisits": [InGallery & SoughtFace & { query: VisitQuery }, VisitPage];
  "HistoryService/ListStrangers": [
    InGallery & Span & Paged & { camera?: string; minVisits: number },
    { strangers: Stranger[]; nextPageToken: string },
  ];
  "HistoryService/ListAttendance": [
    InGallery &
      Paged & { timeZone: string; firstDay: string; lastDay: string; camera?: string; subjectId?: string },
    { rows: Attendance[]; nextPageToken: string },
  ];
  "HistoryService/NameVisits": [InGallery & { subjectId?: string; visitIds: string[] }, object];
  "HistoryService/DeleteVisits": [InGallery & { visitIds: string[] }, object];
  "SightingsService/ListSightings": [
    InGallery & { crops: true; sightingIds: string[] },
    { groups: { sightings: { id: string; crop: string }[] }[] },
  ];
  "SightingsService/EnrollSightings": [
    InGallery & { subjectId?: string; subject?: string; sightingIds: string[]; force: boolean },
    Enrolled & { earlierVisitIds: string[] },
  ];
  "SightingsService/RejectSighting": [OfPerson & { sightingId: string }, object];
}
